"""Clears away what this host still has of work that has gone to another."""

from contextlib import suppress

from orchestrator.domain.errors import SetupError
from orchestrator.execution.orphans import end_runs
from orchestrator.execution.usage import UsageMeter
from orchestrator.fleet.host import FleetHost
from orchestrator.fleet.placed_step import abandon
from orchestrator.project import paths
from orchestrator.project.project import Project
from orchestrator.project.step_files import StepFiles
from orchestrator.steps.services import implementer_checkout
from orchestrator.threads import blocking
from orchestrator.workspace.files import locked


async def clean_up_moved_work(project: Project, fleet: FleetHost) -> None:
    """Each lock keeps a step from arriving between the check and the removal."""
    for task_id, step in await blocking(_steps_with_scratch, project):
        with suppress(BlockingIOError), locked(step.lock, wait=False):
            if (task_id, step.key) not in await blocking(fleet.placements.all, fleet.site):
                if await blocking(_was_dropped, project, task_id, step.key):  # No other host will count its cost.
                    await end_runs(UsageMeter(project.recorder, task_id), step)
                await abandon(step)
    await blocking(_remove_moved_checkouts, project, fleet)


def _steps_with_scratch(project: Project) -> list[tuple[int, StepFiles]]:
    task_ids = paths.task_ids(project.state)
    return [(each, step) for each in task_ids for step in project.files(each).steps() if step.scratch.exists()]


def _was_dropped(project: Project, task_id: int, step: str) -> bool:
    return bool(project.store.status(task_id)) and all(s.key != step for s in project.store.task(task_id).pending)


def _remove_moved_checkouts(project: Project, fleet: FleetHost) -> None:
    for task_id in paths.task_ids(project.state):
        if project.files(task_id).implementer.folder.exists():
            with suppress(BlockingIOError, SetupError), locked(project.driver_lock(task_id), wait=False):
                if fleet.placements.checkout_of(task_id)[0] != fleet.site:
                    implementer_checkout(project, project.store.task(task_id)).replace_with(None)
