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
    from orchestrator.actions.commands.table import Resolve

    client = connect(remote)
    task = client.run(Resolve(task_id=task_id, option=option, message=message, head=head))
    for part in task.parts if task.is_closed else ():
        client.finish_unpaid_steps(part, as_json)
    report_task(wait_until_closed(client, task_id, as_json) if task.is_closed else task, as_json)
