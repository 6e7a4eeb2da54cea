"""Reads tasks a page at a time. No query here loads more tasks than it returns."""

from collections.abc import Iterator

from sqlalchemy import Connection, Select, func, select

from orchestrator.domain.tasks import Task
from orchestrator.store.database import Database
from orchestrator.store.merge_queue import MergeQueue
from orchestrator.store.tables import outbox, runs, subjects

_IS_TASK = subjects.c.kind == "task"
_TASKS = select(subjects.c.document).where(_IS_TASK)
_STARTED = _TASKS.where(subjects.c.status.in_(("in_progress", "in_review", "escalated"))).order_by(subjects.c.number)


def at_work(connection: Connection) -> list[Task]:
    """The open tasks that have left the queue, less those that wait for an overlap, of which there may be very many."""
    query = _STARTED.where(subjects.c.waiting_for.is_distinct_from("dependency"))
    return [Task.model_validate_json(document) for document in connection.scalars(query)]


class Listing:
    def __init__(self, database: Database, merge_queue: MergeQueue) -> None:
        self.database, self._merge_queue = database, merge_queue

    def counts(self) -> dict[str, int]:
        """The number of tasks with each status."""
        query = select(subjects.c.status, func.count()).where(_IS_TASK).group_by(subjects.c.status)
        with self.database.reading() as connection:
            return {status: count for status, count in connection.execute(query)}  # noqa: C416

    def latest(self, status: str | None, limit: int, skip: int = 0) -> list[Task]:
        """With a status, the most recently changed tasks first. Without, the newest first."""
        query = _TASKS.order_by(subjects.c.number.desc())
        if status:
            query = _TASKS.where(subjects.c.status == status).order_by(subjects.c.updated_at.desc())
        return self._read(query.limit(limit).offset(skip))

    def numbered(self, above: int, limit: int, status: str | None = None) -> list[Task]:
        query = _TASKS.where(subjects.c.number > above).order_by(subjects.c.number).limit(limit)
        return self._read(query.where(subjects.c.status == status) if status else query)

    def waiting_for_others(self) -> list[Task]:
        """The tasks that come after any other and have not started."""
        query = _TASKS.where(subjects.c.status.in_(("queued", "escalated")), subjects.c.has_dependencies)
        return [task for task in self._read(query) if task.waits_to_start]

    def started(self) -> list[Task]:
        """The open tasks that have left the queue."""
        return self._read(_STARTED)

    def at_work(self) -> list[Task]:
        with self.database.reading() as connection:
            return at_work(connection)

    def touched_since(self, moment: float) -> Iterator[tuple[Task, float]]:
        """The tasks that have changed since then, each with the time of its last event."""
        query = select(subjects.c.document, subjects.c.updated_at).where(_IS_TASK, subjects.c.updated_at >= moment)
        with self.database.reading() as connection:
            for row in connection.execute(query):
                yield Task.model_validate_json(row.document), row.updated_at

    def version(self) -> str:
        """A value that changes whenever a task, a pause, the spending or a notification does."""
        unsent = outbox.c.state.in_(("pending", "failed"))
        signs = (
            select(func.max(subjects.c.updated_at)),
            select(func.max(runs.c.counted_at)),
            select(func.sum(outbox.c.attempts)).where(unsent),
        )
        with self.database.reading() as connection:
            return "-".join(map(str, connection.execute(select(*(sign.scalar_subquery() for sign in signs))).one()))

    def _read(self, query: Select[str]) -> list[Task]:
        with self.database.reading() as connection:
            tasks = [Task.model_validate_json(document) for document in connection.scalars(query)]
        return self._merge_queue.with_positions(tasks)
