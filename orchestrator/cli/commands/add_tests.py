"""The `add-tests` command."""

from orchestrator.cli.clients.connect import connect
from orchestrator.cli.options import Json, TaskId, Url
from orchestrator.cli.outcome import report_task


def add_tests(task_id: TaskId, remote: Url = None, as_json: Json = False) -> None:
    """Add the tester's tests to the change, which is then checked and reviewed again."""
    from orchestrator.actions.commands.table import AddTests

    report_task(connect(remote).run(AddTests(task_id=task_id)), as_json)
