"""Parameters and endings that several commands share."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from orchestrator.cli import completion
from orchestrator.cli.output import print_json
from orchestrator.domain.errors import Refused

if TYPE_CHECKING:
    from orchestrator.cli.clients.local import Controls
    from orchestrator.domain.tasks import Task
    from orchestrator.project.project import Project

Json = Annotated[bool, typer.Option("--json", help="Print one JSON document and nothing else.")]
TaskId = Annotated[
    int, typer.Argument(metavar="ID", help="The task's number.", show_default=False, autocompletion=completion.tasks)
]
Url = Annotated[
    str | None,
    typer.Option("--remote", metavar="URL", help="Use the daemon there, with the token in AGENT_FLOW_REMOTE_TOKEN."),
]


def here() -> Project:
    from orchestrator.bootstrap import open_project

    return open_project(Path.cwd())


def reach(remote: str | None) -> Controls:
    if remote is None:
        from orchestrator.cli.clients.local import Local

        return Local(here())
    from orchestrator.cli.clients.remote import Remote

    return Remote(remote)


def report(task: Task, as_json: bool) -> None:
    """Where the task stands, and what can be done next."""
    from orchestrator.cli.render.task import print_summary
    from orchestrator.views.documents import task_view

    if as_json:
        print_json(task_view(task))
    else:
        print_summary(task)


def drive(project: Project, task_id: int, as_json: bool, *, paid: bool = True) -> Task:
    from orchestrator.cli.render.progress import progress
    from orchestrator.supervisor.foreground import ForegroundRun

    with progress(as_json) as show:
        return ForegroundRun(project, task_id, show, paid=paid).attend()


def await_end(controls: Controls, task_id: int, as_json: bool) -> Task:
    """Wait for the merge or the clean-up that a decision has begun."""
    task = controls.finish(task_id, as_json)
    if task.phase == "approval":
        raise Refused("merge_refused", f"{task.merge_problem}\nTask {task.id} is still waiting for approval.")
    if task.phase in ("ci", "merging"):
        why = task.delay.reason if task.delay else task.merge_problem
        advice = f"It is approved, and the daemon or `agent-flow resume {task.id}` goes on from here."
        raise Refused("merge_deferred", f"Not merged yet: {why}\n{advice}")
    if not task.is_closed:
        command, effect = (
            ("show", "has your options") if task.escalation else ("resume", "has the implementer see to it")
        )
        raise Refused("merge_bounced", f"Not merged: {task.merge_problem}\n`agent-flow {command} {task.id}` {effect}.")
    return task
