"""Running a task in this process while the operator watches."""

from __future__ import annotations

from typing import TYPE_CHECKING

import typer

from orchestrator.cli.outcome import report_task
from orchestrator.cli.output import say

if TYPE_CHECKING:
    from orchestrator.domain.tasks import Task
    from orchestrator.project.project import Project

_EXIT_CODES = {"escalated": 3, "cancelled": 1}


def check_ready(project: Project, base: str | None = None, *, for_new_task: bool = False) -> None:
    """Fail early if no agent could run here. If a daemon will run them, it has checked its own keys already."""
    from orchestrator.actions.chosen_base import checked_base
    from orchestrator.doctor import preflight
    from orchestrator.doctor.commits import require_signing_key

    if project.daemon.find() is None:
        if base is not None:
            project = project.for_base(checked_base(project, base, has_forge=project.config().forge is not None))
        preflight.require_ready(project)
        require_signing_key(project, project.config())
        if for_new_task:
            for warning in preflight.check_forge_at_start(project, base):
                say(f"warning: {warning}", error=True)
        project.provider_pauses.retry_logins()


def run_and_report(project: Project, task_id: int, as_json: bool) -> None:
    """Run the task, say where it stands, and exit with the code for that."""
    from orchestrator.cli.render.status import print_pauses

    task = run_in_foreground(project, task_id, as_json)
    if not as_json:
        say()
    report_task(task, as_json)
    if task.waiting_for == "provider" and not as_json:
        print_pauses(project.provider_pauses.all().values())
    raise typer.Exit(3 if task.delay or task.phase in ("ci", "taken") else _EXIT_CODES.get(task.status, 0))


def run_in_foreground(
    project: Project, task_id: int, as_json: bool, *, paid: bool = True, log_position: int | None = None
) -> Task:
    """Until the task is closed or must wait. With `paid` false, run only unpaid steps, such as a merge."""
    from orchestrator.actions.overlaps import with_overlaps
    from orchestrator.bootstrap import engine_of
    from orchestrator.cli.render.progress import progress
    from orchestrator.supervisor.foreground import ForegroundRun

    project.use_base_of(task_id)
    with progress(as_json) as show:
        task = ForegroundRun(engine_of(project), task_id, show, paid=paid, log_position=log_position).attend()
    return with_overlaps(project, [task])[0]
