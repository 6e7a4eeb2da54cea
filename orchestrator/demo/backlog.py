"""A small shop's backlog, worked through until the console has something of everything to show."""

import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from orchestrator.actions import queue, tasks
from orchestrator.actions.pause import pause
from orchestrator.demo import console_agents
from orchestrator.demo.repository import script_argv, staged
from orchestrator.domain.errors import Refused
from orchestrator.project.project import Project
from orchestrator.supervisor.daemon import Daemon

_SCRIPT = Path(__file__).with_name("backlog.toml")


@contextmanager
def filled(folder: Path) -> Iterator[Project]:
    """Only the agents are scripted. Every task gets to where it stands through the real daemon."""
    script = tomllib.loads(_SCRIPT.read_text(encoding="utf-8"))
    config = script["config"].replace("ARGV", script_argv(console_agents.__file__, str(_SCRIPT)))
    with staged(folder, "shop", script["files"] | {"agent-flow.toml": config}) as (project, _):
        now = [(queue.add(project, e["text"]).id, e) for e in script["tasks"] if e["reaches"] != "later"]
        _work(project)
        for number, entry in now:
            task = project.store.task(number)
            if (task.escalation.kind if task.escalation else task.phase) != entry["reaches"]:
                why = task.escalation.summary if task.escalation else f"It is {task.status}."
                raise Refused("demo_failed", f"Task {number} has left the demo's script. {why}")
            if "dismiss" in entry:
                tasks.dismiss(project, number, *entry["dismiss"])
            if entry.get("approve"):
                tasks.approve(project, number)
        _work(project)
        for entry in script["tasks"][len(now) :]:
            queue.add(project, entry["text"], after=entry.get("after", ()))
        pause(project, "spare")
        yield project


def _work(project: Project) -> None:
    daemon = Daemon(project, until_idle=True, leaves_agents=False)
    daemon.serve()
    if daemon.dispatcher.stopping:
        raise KeyboardInterrupt
