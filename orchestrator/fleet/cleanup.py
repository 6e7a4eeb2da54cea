"""Clears away what this host still has of work that has gone to another."""

from contextlib import suppress

from orchestrator.domain.errors import SetupError
from orchestrator.execution.implementer_checkout import ImplementerCheckout
from orchestrator.execution.orphans import end_runs
from orchestrator.fleet.host import FleetHost
from orchestrator.fleet.remote_step import abandon, give_up_the_desk
from orchestrator.project.project import Project
from orchestrator.workspace.files import locked


def clean_up_moved_work(project: Project, fleet: FleetHost) -> None:
    """Each lock keeps a step from arriving between the question and the deed."""
    for scratch in project.state.glob("tasks/*/steps/*/scratch"):
        folder = scratch.parent
        with suppress(BlockingIOError), locked(folder / "step.lock", wait=False):
            number = int(folder.parents[1].name)
            if (number, folder.name) not in fleet.placements.all(fleet.site):
                if _was_dropped(project, number, folder.name):  # No other host will count what it has cost.
                    end_runs(project, number, folder)
                abandon(folder)
    for desk in project.state.glob("tasks/*/desk"):
        number = int(desk.parent.name)
        with suppress(BlockingIOError, SetupError), locked(project.driver_lock(number), wait=False):
            if fleet.placements.desk(number)[0] != fleet.site:
                give_up_the_desk(ImplementerCheckout(project, project.store.task(number)))


def _was_dropped(project: Project, task_id: int, step: str) -> bool:
    return bool(project.store.status(task_id)) and all(s.key != step for s in project.store.task(task_id).pending)
