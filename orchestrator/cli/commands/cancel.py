"""The `cancel` command."""

from orchestrator.cli.clients.connect import connect
from orchestrator.cli.options import Json, TaskId, Url
from orchestrator.cli.outcome import report_task, wait_until_closed


def cancel(task_id: TaskId, remote: Url = None, as_json: Json = False) -> None:
    """Stop a task's agents and close it. Its work stays in git."""
    from orchestrator.actions.commands.table import Cancel

    client = connect(remote)
    cancelled = client.run(Cancel(task_id=task_id))
    for part in cancelled.parts:
        client.finish_unpaid_steps(part, as_json)
    report_task(wait_until_closed(client, task_id, as_json).but(related=cancelled.related), as_json)
