"""We read the same settings as the real pip, which is asked for comparison."""

import ast
import os
import re
import subprocess
import sys

import pytest

from orchestrator.sandbox.pip_settings import ASK_INSTALL, PipInstall

FILES = {
    "shared/pip/pip.conf": "[global]\nindex-url = shared\ncert = shared\nno_index = 0\n[install]\nconstraint = shared",
    ".pip/pip.conf": "[global]\nindex-url = old\nTrusted_Host = old",
    ".config/pip/pip.conf": "; A comment\r\n[global]\r\n--index-url: user%20\r\nfind-links =\r\n  one\r\n  two\r\n",
    "chosen.conf": "[global]\ncert = chosen",
}


def python(*args):
    return subprocess.run([sys.executable, *args], capture_output=True, text=True, check=True).stdout


@pytest.fixture
def home(machine):
    for name, content in FILES.items():
        (machine.home / name).parent.mkdir(parents=True, exist_ok=True)
        (machine.home / name).write_text(content)
    machine.monkeypatch.setenv("XDG_CONFIG_DIRS", str(machine.home / "shared"))
    machine.monkeypatch.setenv("PIP_EXTRA_INDEX_URL", "variable")
    return machine.home


@pytest.mark.parametrize("named", ["chosen.conf", "missing.conf", os.devnull])
def test_files_and_variables_override_each_other_as_they_do_for_pip(home, monkeypatch, named):
    monkeypatch.setenv("PIP_CONFIG_FILE", str(home / named))
    listed = re.findall(r"(?m)^(\S+)\.([\w-]+)=(.*)$", python("-m", "pip", "config", "list"))

    ours = PipInstall.model_validate_json(python("-c", ASK_INSTALL)).settings()

    assert ours == {(section, key): ast.literal_eval(value) for section, key, value in listed}


def test_a_file_that_pip_cannot_read_is_an_error(home):
    (home / ".pip/pip.conf").write_text("index-url = outside any section")

    with pytest.raises(ValueError, match="no section headers"):
        PipInstall.model_validate_json(python("-c", ASK_INSTALL)).settings()
