"""The `hold` command."""

from orchestrator.cli.clients.connect import connect
from orchestrator.cli.options import Json, TaskId, Url
from orchestrator.cli.outcome import report_task


def hold(task_id: TaskId, remote: Url = None, as_json: Json = False) -> None:
    """Keep a task from merging by itself. It will wait for your approval."""
    from orchestrator.actions.commands.table import Hold

    report_task(connect(remote).run(Hold(task_id=task_id)), as_json)
