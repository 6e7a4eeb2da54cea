"""Writes a store with a task in every state, and its repository, as text. Usage: storing.py NEW_FOLDER"""

import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing, suppress
from pathlib import Path
from unittest import mock

import pytest

from orchestrator.actions import tasks
from orchestrator.actions.project import Project
from orchestrator.domain.events import Started
from orchestrator.steps.context import Context
from orchestrator.steps.review import review
from orchestrator.supervisor import jobs
from tests.support.world import World, blocker, rejecting, system_programs

OWN_FILE = {"write": {}, "sh": "echo $AGENT_FLOW_ROUND > task-$AGENT_FLOW_TASK.txt"}
WAITS = {
    "done": "done",
    "cancelled": "cancelled",
    "approval": "approval",
    "escalated": "operator",
    "merging": "merge",
    "veto": "veto",
    "implementing": "in_progress",
    "checking": "in_progress",
    "reviewing": "in_review",
    "reviewed, not collected": "in_review",
    "queued": "queued",
    "dependency": "dependency",
    "provider": "provider",
    "budget": "budget",
}


def play(world):
    def run(title, *flags, **script):
        (world.stage / "calls.jsonl").unlink(missing_ok=True)
        world.script(**{"implementer": [OWN_FILE]} | script)
        return world.flow("run", title, *flags, "--json").json["id"]

    def begin(title, steps):
        project, number = Project(world.repo), world.do("add", title)["id"]
        task = project.advance(number, Started())
        for _ in range(steps):
            jobs.run_step(Context(project, task, task.pending[0]))
            task = project.store.task(number)
        return Context(project, task, task.pending[0])

    world.configure_portably()
    world.do("approve", run("done"))
    world.do("cancel", run("cancelled"))
    run("approval", reviewer=[rejecting(blocker(file=None)), {}])
    run("escalated", reviewer=[rejecting(blocker(category="ARCH_ERROR"))])
    tasks.approve(Project(world.repo), run("merging"))
    world.configure_portably('[merge]\npolicy = "auto"')
    begin("veto", 3)
    world.configure_portably()
    for steps, title in enumerate(("implementing", "checking", "reviewing")):
        begin(title, steps)
    uncollected = begin("reviewed, not collected", 2)
    with suppress(InterruptedError), mock.patch.object(Project, "advance", side_effect=InterruptedError):
        review(uncollected, uncollected.step.work.seat)
    world.do("add", "dependency", "--after", world.do("add", "queued")["id"])
    run("provider", implementer=[{"raw": "You've hit your usage limit."}])
    world.configure_portably("[budget]\nday_usd = 0")
    run("budget")
    return uncollected.folder / "agent-1"


def keep(world, run, folder):
    target = folder / "state" / run.relative_to(world.state.resolve())
    target.mkdir(parents=True)
    for name in ("admission.json", "lock", "result.json", "stdout"):
        shutil.copyfile(run / name, target / name)
    (folder / "repository").write_bytes(subprocess.check_output(["git", "fast-export", "--all"]))
    with closing(sqlite3.connect(world.state / "store.sqlite")) as connection:
        (folder / "store.sql").write_text("\n".join(connection.iterdump()) + "\n")


if __name__ == "__main__":
    destination = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as scratch, pytest.MonkeyPatch.context() as monkeypatch:
        machine = World(Path(scratch), monkeypatch, system_programs())
        keep(machine, play(machine), destination)
