"""Stores written by released versions. Every later version must open them and finish their tasks.

Never regenerate one. To keep a new format: python -m tests.support.storing tests/store/stored/NAME
"""

import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.storing import OWN_FILE, WAITS


@pytest.mark.parametrize("kept", sorted(Path(__file__).with_name("stored").iterdir()), ids=lambda path: path.name)
def test_a_stored_database_with_tasks_in_every_state_opens_whole_and_finishes(machine, kept):
    subprocess.run(["git", "fast-import", "--quiet", "--force"], input=(kept / "repository").read_bytes(), check=True)
    machine.git("reset", "-q", "--hard", "main")
    machine.write({".git/agent-flow/id": "kept"})
    shutil.copytree(kept / "state", machine.state)
    with closing(sqlite3.connect(machine.state / "store.sqlite")) as connection:
        connection.executescript((kept / "store.sql").read_text())
    machine.configure_portably()
    machine.script(implementer=[OWN_FILE])

    tasks = machine.do("status")["tasks"]

    assert {task["title"]: task["waiting_for"] or task["status"] for task in tasks} == WAITS
    assert [finding["state"] for task in tasks for finding in task["findings"]] == ["fixed", "open"]
    assert machine.do("audit", "verify")["ok"]
    number = {task["title"]: task["id"] for task in tasks}
    machine.do("resolve", number["escalated"], "retry")
    machine.do("unpause")
    for _ in range(2):
        for task in machine.do("serve", "--until-idle")["tasks"]:
            if task["waiting_for"] in ("approval", "veto"):
                machine.do("approve", task["id"])

    statuses = {task["title"]: task["status"] for task in machine.do("status")["tasks"]}
    assert statuses == dict.fromkeys(WAITS, "done") | {"cancelled": "cancelled"}
    assert len(list(machine.repo.glob("task-*.txt"))) == len(WAITS) - 1
    assert number["reviewed, not collected"] not in [call.context["task"] for call in machine.calls()]
    assert machine.do("audit", "verify")["ok"]
