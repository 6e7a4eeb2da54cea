"""Adds to a task, for showing, the others that it waits for or that wait for it."""

from collections.abc import Iterator

from orchestrator.domain.relations import RelatedTask, Relation
from orchestrator.domain.tasks import Task
from orchestrator.store.store import Store


def with_related(store: Store, task: Task) -> Task:
    found = (
        RelatedTask(relation=relation, id=other.id, title=other.spec.title, status=other.status)
        for relation, other in _related(store, task)
    )
    return task.but(related=tuple(found))


def _related(store: Store, task: Task) -> Iterator[tuple[Relation, Task]]:
    if task.part_of:
        yield "whole", store.task(task.part_of)
    parts = [store.task(number) for number in task.parts]
    yield from (("part", part) for part in parts)
    yield from (("earlier", store.task(number)) for number in task.after if number not in task.parts)
    if task.phase == "done":
        return
    # Cancelling a task cancels its parts, so whoever waits for one of those depends on it too.
    awaited = {task.id, *(part.id for part in parts if part.phase != "done")}
    for other in store.listing.waiting_for_others():
        if other.id not in (task.id, task.part_of, *task.parts) and awaited.intersection(other.after):
            yield "dependant", other
