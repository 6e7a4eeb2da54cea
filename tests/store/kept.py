"""The stores that released versions wrote, and how to put one back."""

import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.storing import OWN_FILE


def stored(suffix):
    folders = sorted(Path(__file__).with_name("stored").glob(f"????{suffix}"))
    assert folders
    return pytest.mark.parametrize("kept", folders, ids=lambda path: path.name)


def restore(machine, kept):
    subprocess.run(["git", "fast-import", "--quiet", "--force"], input=(kept / "repository").read_bytes(), check=True)
    machine.git("reset", "-q", "--hard", "main")
    machine.write({".git/agent-flow/id": "kept"})
    machine.state.mkdir(parents=True)
    if (kept / "state").exists():
        shutil.copytree(kept / "state", machine.state, dirs_exist_ok=True)
    with closing(sqlite3.connect(machine.state / "store.sqlite")) as connection:
        connection.executescript((kept / "store.sql").read_text())
    machine.script(implementer=[OWN_FILE])
