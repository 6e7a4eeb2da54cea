"""Adds to tasks what a front end shows of them and their own rows do not hold."""

from collections.abc import Sequence

from orchestrator.actions.overlaps import with_overlaps
from orchestrator.core.auto_merge import passing_delay
from orchestrator.domain.tasks import Task
from orchestrator.project.limits import PAUSED
from orchestrator.project.project import Project


def for_showing(project: Project, tasks: Sequence[Task], among: Sequence[Task] | None = None) -> list[Task]:
    """A caller that has read every task already passes them as `among`."""
    shown = with_overlaps(project, tasks, among)
    is_paused = any(task.phase == "veto" for task in shown) and None in project.host.reader.pauses()
    return [_with_pause(task, is_paused) if task.phase == "veto" else task for task in shown]


def _with_pause(task: Task, is_paused: bool) -> Task:
    """Only a daemon records that a pause stops a veto window, or has ended, and none may be running."""
    paused = passing_delay(PAUSED.delay)
    return task.but(delay=paused if is_paused else None) if task.delay in (None, paused) else task
