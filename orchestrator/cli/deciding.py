"""The human gate: commands that decide something about a task."""

from typing import Annotated

import typer

from orchestrator.cli.common import Json, TaskId, drive, here, report
from orchestrator.domain.errors import Refused

app = typer.Typer()
_PANEL = "Decide"
Message = Annotated[str, typer.Option("--message", "-m", help="For the agents. It binds every later round.")]


@app.command(rich_help_panel=_PANEL)
def approve(
    task_id: TaskId,
    head: Annotated[str | None, typer.Option(metavar="SHA", help="Refuse unless the task is at this commit.")] = None,
    as_json: Json = False,
) -> None:
    """Approve a task's commit and merge it."""
    from orchestrator.actions import tasks

    project = here()
    tasks.approve(project, task_id, head)
    task = drive(project, task_id, as_json, paid=False)
    if task.phase == "approval":
        raise Refused("merge_refused", f"{task.merge_problem}\nTask {task_id} is still waiting for approval.")
    if task.phase != "done":
        command, effect = (
            ("show", "has your options") if task.escalation else ("resume", "has the implementer see to it")
        )
        raise Refused("merge_bounced", f"Not merged: {task.merge_problem}\n`agent-flow {command} {task_id}` {effect}.")
    report(task, as_json)


@app.command(rich_help_panel=_PANEL)
def rework(task_id: TaskId, message: Message, as_json: Json = False) -> None:
    """Send a task back, with fresh rounds."""
    from orchestrator.actions import tasks

    report(tasks.rework(here(), task_id, message), as_json)


@app.command(rich_help_panel=_PANEL)
def resolve(
    task_id: TaskId,
    option: Annotated[str, typer.Argument(help="retry, accept or cancel.", show_default=False)],
    message: Message = "",
    as_json: Json = False,
) -> None:
    """Answer an escalation."""
    from orchestrator.actions import tasks

    project = here()
    task = tasks.resolve(project, task_id, option, message)
    report(drive(project, task_id, as_json, paid=False) if task.phase == "cancelled" else task, as_json)


@app.command(rich_help_panel=_PANEL)
def dismiss(
    task_id: TaskId,
    finding: Annotated[str, typer.Argument(help="Its id, such as F1.", show_default=False)],
    message: Message,
    as_json: Json = False,
) -> None:
    """Overrule a finding for good."""
    from orchestrator.actions import tasks

    report(tasks.dismiss(here(), task_id, finding, message), as_json)


@app.command(rich_help_panel=_PANEL)
def hold(task_id: TaskId, as_json: Json = False) -> None:
    """Keep a task from merging by itself. It will wait for your approval."""
    from orchestrator.actions import tasks

    report(tasks.hold(here(), task_id), as_json)


@app.command(rich_help_panel=_PANEL)
def cancel(task_id: TaskId, as_json: Json = False) -> None:
    """Stop a task's agents and close it. Its work stays in git."""
    from orchestrator.actions import tasks

    project = here()
    tasks.cancel(project, task_id)
    report(drive(project, task_id, as_json, paid=False), as_json)
