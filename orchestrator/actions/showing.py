"""Adds to tasks what a front end shows of them and their own rows do not hold."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from orchestrator.actions.overlaps import with_overlaps
from orchestrator.core.auto_merge import passing_delay
from orchestrator.domain.errors import StoreError
from orchestrator.domain.tasks import Task
from orchestrator.domain.waiting import Delay
from orchestrator.machine.slots import holders_if_waiting
from orchestrator.project.limits import PAUSED
from orchestrator.project.project import Project

NO_SLOT = Delay(waiting_for=None, reason="other tasks on this machine have every slot (machine.parallel)")


def for_showing(project: Project, tasks: Sequence[Task], among: Sequence[Task] | None = None) -> list[Task]:
    """A caller that has read every task already passes them as `among`."""
    shown = _with_slot_waits(project, with_overlaps(project, tasks, among))
    is_paused = any(task.phase == "veto" for task in shown) and None in project.host.reader.pauses()
    return [_with_pause(task, is_paused) if task.phase == "veto" else task for task in shown]


def _with_slot_waits(project: Project, tasks: Sequence[Task]) -> list[Task]:
    """This wait is not recorded: it comes and goes with every slot, and each record is an event for each task."""
    wanting = {task.id for task in tasks if _wants_a_slot(task)}
    if not wanting or (holders := _slot_holders(project)) is None:
        return list(tasks)
    return [t.but(delay=NO_SLOT) if t.id in wanting and project.folder(t.id) not in holders else t for t in tasks]


def waits_for_slot(project: Project) -> bool:
    return _slot_holders(project) is not None


def _wants_a_slot(task: Task) -> bool:
    is_ready = task.delay is None and task.waiting_for is None
    return is_ready and (task.phase == "queued" or any(step.is_paid for step in task.pending))


def _slot_holders(project: Project) -> set[Path] | None:
    with suppress(StoreError):  # Whatever starts a task reports a damaged file, and the task can be shown without it.
        return holders_if_waiting(project.host.machine)
    return None


def _with_pause(task: Task, is_paused: bool) -> Task:
    """Only a daemon records that a pause stops a veto window, or has ended, and none may be running."""
    paused = passing_delay(PAUSED.delay)
    return task.but(delay=paused if is_paused else None) if task.delay in (None, paused) else task
