"""The `rework` command."""

from orchestrator.cli.clients.connect import connect
from orchestrator.cli.options import Json, Message, TaskId, Url
from orchestrator.cli.outcome import report_task


def rework(task_id: TaskId, message: Message, remote: Url = None, as_json: Json = False) -> None:
    """Send a task back, with fresh rounds."""
    from orchestrator.actions.commands.table import Rework

    report_task(connect(remote).run(Rework(task_id=task_id, message=message)), as_json)
