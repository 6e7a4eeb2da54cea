"""The `resolve` command."""

from typing import Annotated

import typer

from orchestrator.cli import completion
from orchestrator.cli.clients.connect import connect
from orchestrator.cli.options import Json, Message, TaskId, Url
from orchestrator.cli.outcome import report_task, wait_until_closed

Head = Annotated[str | None, typer.Option(metavar="SHA", help="Refuse unless the task is at this commit.")]


def resolve(
    task_id: TaskId,
    option: Annotated[
        str, typer.Argument(help="retry, accept or cancel.", show_default=False, autocompletion=completion.options)
    ],
    message: Message = "",
    head: Head = None,
    remote: Url = None,
    as_json: Json = False,
) -> None:
    """Answer an escalation."""
    from orchestrator.actions import tasks

    controls = connect(remote)
    task = controls.act(tasks.resolve, task_id, option, message, head)
    report_task(wait_until_closed(controls, task_id, as_json) if task.is_closed else task, as_json)
