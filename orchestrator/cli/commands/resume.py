"""The `resume` command."""

from orchestrator.cli.clients.connect import current_project
from orchestrator.cli.foreground import check_ready, run_and_report
from orchestrator.cli.options import Json, TaskId


def resume(task_id: TaskId, as_json: Json = False) -> None:
    """Drive a task on from where it stands."""
    from orchestrator.actions.reconcile import take_in_commits

    project = current_project()
    project.use_base_of(task_id)
    task = take_in_commits(project, project.store.task(task_id))
    if task.phase in ("queued", "ci") or task.red_base or any(step.is_paid for step in task.pending):
        check_ready(project)
    run_and_report(project, task_id, as_json)
