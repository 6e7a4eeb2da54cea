"""Reads the merge queue, which is nothing but the places that tasks hold. `core/merge_queue.py` has its rules."""

from sqlalchemy import or_, select

from orchestrator.core.merge_queue import Entry, positions
from orchestrator.domain.landing import QueuePosition
from orchestrator.domain.tasks import Task
from orchestrator.store import rows
from orchestrator.store.database import Database
from orchestrator.store.keys import is_one_of
from orchestrator.store.tables import subjects

# Quotes are escaped within a JSON string, so no task's text can match. A task that an earlier release left merging
# has no place.
_QUEUED = select(subjects.c.key, subjects.c.last_event).where(
    is_one_of(subjects.c.status, "in_progress", "in_review", "escalated"),
    or_(subjects.c.waiting_for == "merge", subjects.c.document.contains('"queue_place":{', autoescape=True)),
)


class MergeQueue:
    def __init__(self, database: Database) -> None:
        self.database = database
        self._entries: dict[tuple[str, int], Entry] = {}
        """By the task's key and version, so that only those which have changed are read again."""

    def positions(self) -> dict[int, QueuePosition]:
        """Of every task that is in the queue of any base."""
        known, entries = self._entries, {}
        with self.database.reading() as connection:
            for key, version in connection.execute(_QUEUED).all():
                if (entry := known.get((key, version))) is None:
                    document = rows.find(connection, subjects.c.document, key=key).scalar_one()
                    entry = Entry.of(Task.model_validate_json(document))
                entries[key, version] = entry
        self._entries = entries
        return positions(entries.values())

    def with_positions(self, tasks: list[Task]) -> list[Task]:
        if not any(task.queue_place or task.phase == "merging" for task in tasks):
            return tasks
        found = self.positions()
        return [task.but(queue_position=found[task.id]) if task.id in found else task for task in tasks]
