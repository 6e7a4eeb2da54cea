"""The `show` command."""

from orchestrator.cli.clients.connect import connect
from orchestrator.cli.options import Json, TaskId, Url
from orchestrator.cli.output import print_json


def show(task_id: TaskId, remote: Url = None, as_json: Json = False) -> None:
    """Show a task: criteria, gates, findings and what it waits for."""
    from orchestrator.actions.commands.table import Show
    from orchestrator.cli.render.task import print_task

    client = connect(remote)
    task, artifacts = client.run(Show(task_id=task_id)), client.artifacts_location(task_id)
    if as_json:
        print_json(Show.document(task))
    else:
        print_task(task, artifacts)
