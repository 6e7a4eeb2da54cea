"""Moves a task within the queue of those that have not started."""

from orchestrator.actions.queue import schedule
from orchestrator.core import start_order
from orchestrator.domain.errors import Refused
from orchestrator.domain.tasks import Task
from orchestrator.project.project import Project


def reorder(project: Project, task_id: int, before: int) -> Task:
    """Change priorities so that the task starts just before another."""
    ready = {place.task: place for place in project.store.listing.start_order().ready}
    for number in (task_id, before):
        if number not in ready:
            why = "waits for another" if project.store.task(number).waits_to_start else "has started"
            raise Refused("not_applicable", f"Task {number} {why}, so it has no place in the order of starting.")
    # The frontmost comes first, so that the others keep their order if a task starts meanwhile.
    for place in reversed(start_order.move(list(ready.values()), ready[task_id], ready[before])):
        schedule(project, place.task, place.priority, None)
    return project.store.task(task_id)
