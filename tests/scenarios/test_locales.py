"""Accented titles and paths, where the locale is ASCII."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.world import blocker, rejecting


@pytest.mark.one_machine
@pytest.mark.thorough
def test_a_task_goes_from_its_text_to_its_merge(world):
    world.commit({"règles/AGENTS.md": "Be strict.\n"})
    repo = world.repo.rename(world.folder / "dépôt")
    world.git("branch", "-m", "général")
    (repo / "tâche.md").write_text("Thé\n\nDeliverables:\n- `menü.txt`\n", "utf-8")
    world.script(
        implementer=[{"write": {"menü.txt": "thé\n"}}, {"write": {"menü.txt": "café\n"}}],
        reviewer=[rejecting(blocker("Pas de café.", file="menü.txt")), {}],
    )
    world.monkeypatch.setenv("XDG_STATE_HOME", str(world.folder / "état"))
    ascii_locale = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}

    def flow(*args):
        done = subprocess.run([sys.executable, "-m", "orchestrator", *args], env=ascii_locale, capture_output=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    flow("add", "--file", "tâche.md", "--label", "été")
    flow("edit", "1", "Café menu")
    flow("resume", "1")
    assert Path(flow("take", "1").decode().strip()).is_dir()
    flow("handback", "1")
    flow("resume", "1")

    assert b"men\\xfc.txt" in flow("show", "1")
    assert b"+caf" in flow("diff", "1")
    assert json.loads(flow("approve", "1", "--json"))["status"] == "done"
    assert world.git("log", "-1", "--format=%s") == "Café menu"
    assert (repo / "menü.txt").read_text("utf-8") == "café\n"
