"""Reads the merge queue, which is nothing but the places that tasks hold. `core/merge_queue.py` has its rules."""

from orchestrator.core.merge_queue import Entry, positions
from orchestrator.domain.landing import QueuePosition
from orchestrator.domain.tasks import Task
from orchestrator.store.query import Querying

# Quotes are escaped within a JSON string, so no task's text can match. A task that an earlier release left merging
# has no place.
_HAS_A_PLACE = '%"queue_place":{%'
_QUEUED = """
SELECT key, last_event FROM subjects
WHERE status IN ('in_progress', 'in_review', 'escalated') AND (waiting_for = 'merge' OR document LIKE :has_a_place)
"""


class MergeQueue:
    def __init__(self, querying: Querying) -> None:
        self._querying = querying
        self._entries: dict[tuple[str, int], Entry] = {}
        """By the task's key and version, so that only those which have changed are read again."""

    def positions(self) -> dict[int, QueuePosition]:
        """Of every task that is in the queue of any base."""
        known, entries = self._entries, {}
        with self._querying() as query:
            for key, version in list(query(_QUEUED, {"has_a_place": _HAS_A_PLACE})):
                if (entry := known.get((key, version))) is None:
                    [(document,)] = query("SELECT document FROM subjects WHERE key = :key", {"key": key})
                    entry = Entry.of(Task.model_validate_json(document))
                entries[key, version] = entry
        self._entries = entries
        return positions(entries.values())

    def with_positions(self, tasks: list[Task]) -> list[Task]:
        if not any(task.queue_place or task.phase == "merging" for task in tasks):
            return tasks
        found = self.positions()
        return [task.but(queue_position=found[task.id]) if task.id in found else task for task in tasks]
