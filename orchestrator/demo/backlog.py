"""A small shop's backlog, worked through until there is a task in each state that the console can show."""

import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from orchestrator.actions import queue, tasks
from orchestrator.actions.pause import pause
from orchestrator.bootstrap import engine_of
from orchestrator.demo import console_agents
from orchestrator.demo.repository import demo_project, script_argv
from orchestrator.domain.errors import Refused
from orchestrator.project.project import Project
from orchestrator.supervisor.daemon import Daemon

_SCRIPT = Path(__file__).with_name("backlog.toml")


@contextmanager
def project_with_backlog(folder: Path) -> Iterator[Project]:
    """Only the agents are scripted. Every task reaches its state through the real daemon."""
    script = tomllib.loads(_SCRIPT.read_text(encoding="utf-8"))
    config = script["config"].replace("ARGV", script_argv(console_agents.__file__, str(_SCRIPT)))
    with demo_project(folder, "shop", script["files"] | {"agent-flow.toml": config}) as (project, _):
        started = [(queue.add(project, e["text"]).id, e) for e in script["tasks"] if e["reaches"] != "later"]
        _serve_until_idle(project)
        for number, entry in started:
            task = project.store.task(number)
            if (task.escalation.kind if task.escalation else task.phase) != entry["reaches"]:
                why = task.escalation.summary if task.escalation else f"It is {task.status}."
                raise Refused("demo_failed", f"Task {number} has left the demo's script. {why}")
            if "dismiss" in entry:
                tasks.dismiss(project, number, *entry["dismiss"])
            if entry.get("approve"):
                tasks.approve(project, number)
        _serve_until_idle(project)
        for entry in script["tasks"][len(started) :]:
            queue.add(project, entry["text"], after=entry.get("after", ()))
        pause(project, "spare")
        yield project


def _serve_until_idle(project: Project) -> None:
    daemon = Daemon(engine_of(project), until_idle=True, leaves_agents=False)
    daemon.serve()
    if daemon.dispatcher.stopping:  # The daemon caught a signal. End the whole demo too.
        raise KeyboardInterrupt
