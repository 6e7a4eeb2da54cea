"""Writes three stores, which between them have a task in every state, and their repositories, as text.

Usage: storing.py PREFIX, which makes the folders PREFIX, PREFIX-side and PREFIX-forge.
"""

import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from unittest import mock

import anyio
import pytest

from orchestrator.actions import tasks
from orchestrator.bootstrap import open_project
from orchestrator.destinations.table import Destinations
from orchestrator.domain.events import Started
from orchestrator.forge_sync.poller import Poller
from orchestrator.project.recorder import EventRecorder
from orchestrator.steps.services import Services, step_context
from orchestrator.supervisor.run_step import do_work, run_step
from tests.forges.github_double import TOKENS, running_double
from tests.forges.github_state import REPO
from tests.forges.sites import GitHubSite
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
SIDE_PHASES = {
    "planning": "planning",
    "plan approval": "escalated",
    "split": "queued",
    "part": "queued",
    "last part": "queued",
    "taken": "taken",
    "red base": "escalated",
}
FORGE_PHASES = {phase: phase for phase in ("ci", "approval", "triage", "publishing")}
GREEN_GATE = '[[gates]]\nname = "green"\nrun = "test ! -e broken"'


def run_task(world, title, **script):
    (world.stage / "calls.jsonl").unlink(missing_ok=True)
    world.script(**{"implementer": [OWN_FILE]} | script)
    return world.flow("run", title, "--json").json["id"]


async def attempt(work, project, task):
    context = step_context(project, task, task.pending[0], unattended=False)
    await work(Services(project, Destinations.on_this_machine(project), context))


def begin_task(world, title, steps):
    project, number = open_project(world.repo), world.do("add", title)["id"]
    task = project.advance(number, Started(with_planner=project.config().planner is not None))
    for _ in range(steps):
        anyio.run(attempt, run_step, project, task)
        task = project.store.task(number)
    return project, task


def put_on_forge(world, site):
    site.seed(world.repo)
    world.monkeypatch.setenv("BOT_TOKEN", site.tokens["bot"])
    forge = f'kind = "github"\nurl = "{site.url}"\ntoken_env = "BOT_TOKEN"\nci = true\nci_grace = 0'
    # The wait for CI is counted from the day on which the store was written.
    world.configure_portably(f'base = "main"\n[forge]\n{forge}\nci_timeout = "36500d"')


def play(world):
    """The states of a task's rounds. Returns the folder of a run whose result has yet to be collected."""
    run, begin = partial(run_task, world), partial(begin_task, world)
    world.configure_portably()
    world.do("approve", run("done"))
    world.do("cancel", run("cancelled"))
    run("approval", reviewer=[rejecting(blocker(file=None)), {}])
    run("escalated", reviewer=[rejecting(blocker(category="ARCH_ERROR"))])
    tasks.approve(open_project(world.repo), run("merging"))
    world.configure_portably('[merge]\npolicy = "auto"')
    begin("veto", 3)
    world.configure_portably()
    for steps, title in enumerate(("implementing", "checking", "reviewing")):
        begin(title, steps)
    project, uncollected = begin("reviewed, not collected", 2)
    with suppress(InterruptedError), mock.patch.object(EventRecorder, "advance", side_effect=InterruptedError):
        anyio.run(attempt, do_work, project, uncollected)
    world.do("add", "dependency", "--after", world.do("add", "queued")["id"])
    run("provider", implementer=[{"raw": "You've hit your usage limit."}])
    world.configure_portably("[budget]\nday_usd = 0")
    run("budget")
    return project.files(uncollected.id).step(uncollected.pending[0].key).agent_run(1).folder


def play_side(world):
    """The states beside the rounds: planning, a person's own work and a red base."""
    world.configure_portably("[planner]\napprove = true")
    begin_task(world, "planning", 0)
    run_task(world, "plan approval")
    parts = [{"title": title, "text": "Add a file.", "criteria": ["It is there"]} for title in ("part", "last part")]
    whole = run_task(world, "split", planner=[{"reply": {"status": "split", "parts": parts}}])
    world.do("resolve", whole, "accept")
    world.configure_portably()
    world.do("take", run_task(world, "taken"))
    world.commit({"broken": ""})
    world.configure_portably(GREEN_GATE)
    run_task(world, "red base")


def play_forge(world):
    """The states of a pull request. The forge itself is not kept."""
    # Backdated, since a wait for CI that began in a machine's future would not end there.
    world.monkeypatch.setattr(time, "time", lambda now=time.time: now() - 5 * 365 * 86400)
    with running_double(world.folder / "double") as double:
        site = GitHubSite(double.state.url, REPO, TOKENS)
        put_on_forge(world, site)
        world.script(implementer=[OWN_FILE])
        for title in ("ci", "approval", "triage"):
            world.do("add", title)
            task = world.do("serve", "--until-idle")["tasks"][-1]
            if title != "ci":
                site.report(task["head"], "success")
        world.do("serve", "--until-idle")
        site.review(task["source"]["pr"], "request_changes", "Count from two.")
        Poller(open_project(world.repo)).tick()
        begin_task(world, "publishing", 3)


def keep(world, run, folder):
    folder.mkdir()
    if run:
        target = folder / "state" / run.relative_to(world.state.resolve())
        target.mkdir(parents=True)
        for name in ("admission.json", "lock", "result.json", "stdout"):
            shutil.copyfile(run / name, target / name)
    (folder / "repository").write_bytes(subprocess.check_output(["git", "fast-export", "--all"]))
    with closing(sqlite3.connect(world.state / "store.sqlite")) as connection:
        (folder / "store.sql").write_text("\n".join(connection.iterdump()) + "\n")


if __name__ == "__main__":
    prefix = Path(sys.argv[1]).resolve()
    for suffix, story in (("", play), ("-side", play_side), ("-forge", play_forge)):
        with tempfile.TemporaryDirectory() as scratch, pytest.MonkeyPatch.context() as monkeypatch:
            machine = World(Path(scratch), monkeypatch, system_programs())
            keep(machine, story(machine), Path(f"{prefix}{suffix}"))
