"""The human gate: commands that decide something about a task."""

from typing import Annotated

import typer

from orchestrator.cli import completion
from orchestrator.cli.common import Json, TaskId, here, report, see_through
from orchestrator.cli.output import print_json

app = typer.Typer()
_PANEL = "Decide"
Message = Annotated[str, typer.Option("--message", "-m", help="For the agents. It binds every later round.")]
Head = Annotated[str | None, typer.Option(metavar="SHA", help="Refuse unless the task is at this commit.")]


@app.command(rich_help_panel=_PANEL)
def inbox(as_json: Json = False) -> None:
    """Walk through the tasks that wait for you, oldest first."""
    from orchestrator.actions.overview import waiting_view
    from orchestrator.cli.walking import walk

    project = here()
    if as_json:
        waiting = project.store.waits.oldest()
        print_json({"tasks": list(map(waiting_view, waiting)), "total": len(waiting)})
    else:
        walk(project)


@app.command(rich_help_panel=_PANEL)
def approve(task_id: TaskId, head: Head = None, as_json: Json = False) -> None:
    """Approve a task's commit and merge it."""
    from orchestrator.actions import tasks

    project = here()
    report(see_through(project, tasks.approve(project, task_id, head), as_json), as_json)


@app.command(rich_help_panel=_PANEL)
def rework(task_id: TaskId, message: Message, as_json: Json = False) -> None:
    """Send a task back, with fresh rounds."""
    from orchestrator.actions import tasks

    report(tasks.rework(here(), task_id, message), as_json)


@app.command(rich_help_panel=_PANEL)
def resolve(
    task_id: TaskId,
    option: Annotated[
        str, typer.Argument(help="retry, accept or cancel.", show_default=False, autocompletion=completion.options)
    ],
    message: Message = "",
    head: Head = None,
    as_json: Json = False,
) -> None:
    """Answer an escalation."""
    from orchestrator.actions import tasks

    project = here()
    report(see_through(project, tasks.resolve(project, task_id, option, message, head), as_json), as_json)


@app.command(rich_help_panel=_PANEL)
def dismiss(
    task_id: TaskId,
    finding: Annotated[
        str, typer.Argument(help="Its id, such as F1.", show_default=False, autocompletion=completion.findings)
    ],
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
    report(see_through(project, tasks.cancel(project, task_id), as_json), as_json)
