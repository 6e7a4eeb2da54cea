"""The `show` command."""

from orchestrator.cli.clients.connect import connect
from orchestrator.cli.options import Json, TaskId, Url
from orchestrator.cli.output import print_json


def show(task_id: TaskId, remote: Url = None, as_json: Json = False) -> None:
    """Show a task: criteria, gates, findings and what it waits for."""
    from orchestrator.cli.render.task import print_task
    from orchestrator.views.documents import task_view

    controls = connect(remote)
    task, artifacts = controls.task(task_id), controls.artifacts(task_id)
    if as_json:
        print_json(task_view(task))
    else:
        print_task(task, artifacts)
