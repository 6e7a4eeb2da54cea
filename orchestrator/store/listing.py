"""Reads tasks a page at a time. Only a search, the order of starting and overlaps look at more tasks."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sqlalchemy import Connection, Select, func, select

from orchestrator.core.overlap import TaskFiles
from orchestrator.core.start_order import Place, rank
from orchestrator.domain.subjects import subject_key
from orchestrator.domain.tasks import Task
from orchestrator.store import rows
from orchestrator.store.database import Database
from orchestrator.store.merge_queue import MergeQueue
from orchestrator.store.search import Search, Searchable
from orchestrator.store.tables import outbox, runs, subjects

_IS_TASK = subjects.c.kind == "task"
_TASKS = select(subjects.c.document).where(_IS_TASK)
_STARTED = _TASKS.where(subjects.c.status.in_(("in_progress", "in_review", "escalated"))).order_by(subjects.c.number)
_WITH_DEPENDENCIES = """
SELECT document FROM subjects WHERE kind = 'task' AND status IN ('queued', 'escalated') AND has_dependencies
"""


class StartOrder(NamedTuple):
    """The queued tasks, each list in the order in which they would start."""

    ready: list[Place]
    blocked: list[Place]
    """Those that wait for other tasks or issues."""

    @property
    def numbers(self) -> list[int]:
        return [place.task for place in (*self.ready, *self.blocked)]


class Listed(NamedTuple):
    task: Task
    changed_at: float


def at_work(connection: Connection) -> list[Task]:
    """The open tasks that have left the queue, less those that wait for an overlap, of which there may be very many."""
    query = _STARTED.where(subjects.c.waiting_for.is_distinct_from("dependency"))
    return [Task.model_validate_json(document) for document in connection.scalars(query)]


def _document(connection: Connection, number: int) -> str:
    document: str = rows.value(connection, subjects.c.document, key=subject_key(number))
    return document


class Listing:
    def __init__(self, database: Database, merge_queue: MergeQueue) -> None:
        self.database, self._merge_queue = database, merge_queue
        self._places: dict[tuple[int, int], Place] = {}
        self._files: dict[tuple[int, int], TaskFiles] = {}
        """Both are by a task's number and version, so that only those which have changed are read again."""

    def counts(self) -> dict[str, int]:
        """The number of tasks with each status."""
        query = select(subjects.c.status, func.count()).where(_IS_TASK).group_by(subjects.c.status)
        with self.database.reading() as connection:
            return {status: count for status, count in connection.execute(query)}  # noqa: C416

    def latest(self, status: str | None, limit: int, skip: int = 0) -> list[Task]:
        """Queued tasks in the order of starting, others by their last change, and with no status the newest first."""
        if status == "queued":
            return [row.task for row in self.by_number(self.start_order().numbers[skip : skip + limit])]
        query = _TASKS.order_by(subjects.c.number.desc())
        if status:
            query = _TASKS.where(subjects.c.status == status).order_by(subjects.c.updated_at.desc())
        return self._read(query.limit(limit).offset(skip))

    def start_order(self) -> StartOrder:
        query = select(subjects.c.number, subjects.c.last_event, subjects.c.waiting_for)
        known, places, order = self._places, {}, StartOrder([], [])
        with self.database.reading() as connection:
            for number, version, wait in connection.execute(query.where(_IS_TASK, subjects.c.status == "queued")).all():
                if (place := known.get((number, version))) is None:
                    place = Place(number, Searchable.model_validate_json(_document(connection, number)).priority)
                places[number, version] = place
                (order.blocked if wait == "dependency" else order.ready).append(place)
        self._places = places
        return StartOrder(sorted(order.ready, key=rank), sorted(order.blocked, key=rank))

    def find(self, search: Search) -> list[int]:
        """The numbers of all the tasks that it finds, in its order."""
        by_change = search.order == "changed" or (search.order is None and search.status)
        query = select(subjects.c.document if search.reads_tasks else subjects.c.number).where(_IS_TASK)
        query = query.where(subjects.c.status == search.status) if search.status else query
        with self.database.reading() as connection:
            cells = connection.scalars(
                query.order_by((subjects.c.updated_at if by_change else subjects.c.number).desc())
            )
            if search.reads_tasks:
                found = [Place(t.id, t.priority) for t in map(Searchable.model_validate_json, cells) if search.finds(t)]
                numbers = [place.task for place in (sorted(found, key=rank) if search.order == "priority" else found)]
            else:
                numbers = list(cells)
        if search.status == "queued" and search.order is None:
            return list(filter(set(numbers).__contains__, self.start_order().numbers))
        return numbers

    def by_number(self, numbers: Sequence[int]) -> list[Listed]:
        """In the order given."""
        query = select(subjects.c.document, subjects.c.updated_at).where(_IS_TASK, subjects.c.number.in_(numbers))
        with self.database.reading() as connection:
            listed = connection.execute(query).all()
        tasks = self._merge_queue.with_positions([Task.model_validate_json(row.document) for row in listed])
        found = {task.id: Listed(task, row.updated_at) for task, row in zip(tasks, listed, strict=True)}
        return [found[number] for number in numbers]

    def numbered(self, above: int, limit: int, status: str | None = None) -> list[Task]:
        query = _TASKS.where(subjects.c.number > above).order_by(subjects.c.number).limit(limit)
        return self._read(query.where(subjects.c.status == status) if status else query)

    def waiting_for_others(self) -> list[Task]:
        """The tasks that come after any other and have not started."""
        with self.database.querying() as query:
            tasks = (Task.model_validate_json(document) for (document,) in query(_WITH_DEPENDENCIES, {}))
            return [task for task in tasks if task.waits_to_start]

    def files_of_started(self) -> list[TaskFiles]:
        """Of the open tasks that have left the queue."""
        known, files = self._files, {}
        with self.database.reading() as connection:
            query = _STARTED.with_only_columns(subjects.c.number, subjects.c.last_event)
            for number, version in connection.execute(query).all():
                if (entry := known.get((number, version))) is None:
                    entry = TaskFiles.of(Task.model_validate_json(_document(connection, number)))
                files[number, version] = entry
        self._files = files
        return list(files.values())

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
