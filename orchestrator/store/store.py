"""The store. `advance` is the only way in which a task changes."""

from collections.abc import Callable, Mapping
from functools import lru_cache
from pathlib import Path
from typing import overload

from sqlalchemy import Connection, func, select

from orchestrator import clock
from orchestrator.config.settings import Config
from orchestrator.core import dependencies, overlap
from orchestrator.core.state_machine import Stale, decide
from orchestrator.domain.errors import SetupError
from orchestrator.domain.events import Created, Event, OverlapFound, Resolved, StepEnded
from orchestrator.domain.standalone import StandaloneReview
from orchestrator.domain.subjects import ReviewId, Subject, SubjectId, subject_key
from orchestrator.domain.tasks import Task
from orchestrator.domain.waiting import WaitingFor
from orchestrator.store import audit, inbox, rows
from orchestrator.store.database import Database
from orchestrator.store.keys import rows_of
from orchestrator.store.last_seen import LastSeen
from orchestrator.store.listing import Listing, at_work
from orchestrator.store.outbox import Outbox
from orchestrator.store.pauses import Pauses
from orchestrator.store.reader import StoreReader
from orchestrator.store.reviews import Reviews
from orchestrator.store.sqlite import SQLite
from orchestrator.store.suppressions import Suppressions
from orchestrator.store.tables import artifacts, configs, events, steps, subjects
from orchestrator.store.tokens import Tokens
from orchestrator.store.usage import UsageTable

# This filters by key and not by `kind`, because SQLite would then pick the index on `kind` and read every task.
_WITH_WORK = "SELECT number, last_event FROM subjects WHERE has_work = true AND key LIKE 'task-%'"

CreatePart = Callable[[Created, str], int]
"""Creates a task from its event and its origin, and returns its id."""
AddParts = Callable[[Task, CreatePart], tuple[int, ...]]


class Store:
    def __init__(self, path: Path | Database) -> None:
        self.database = SQLite(path) if isinstance(path, Path) else path
        self.reader = StoreReader(self.database.querying)
        self.usage = UsageTable(self.database)
        self.pauses = Pauses(self.database)
        self.merge_queue = self.reader.merge_queue
        self.listing = Listing(self.database, self.merge_queue)
        self.inbox = inbox.Inbox(self.database, self.merge_queue)
        self.last_seen = LastSeen(self.database)
        self.outbox = Outbox(self.database)
        self.reviews = Reviews(self.database)
        self.suppressions = Suppressions(self.database)
        self.tokens = Tokens(self.database)

    def create(
        self, event: Created, *, above: int = 0, origin: str | None = None, files: Mapping[str, bytes] | None = None
    ) -> Task:
        """A new task, with a number higher than all others and than `above`. The same `origin` gives the same task.

        `files` become its artifacts in the same transaction, so that it can never start without them.
        """
        with self.database.writing() as connection:
            task = _create(connection, event, above, origin)
            for name, content in (files or {}).items():
                _put_artifact(connection, task.id, name, content)
            return task

    @overload
    def advance(self, subject_id: int, event: Event, *, attempt: int | None = ..., once: str | None = ...) -> Task: ...
    @overload
    def advance(
        self, subject_id: SubjectId, event: Event, *, attempt: int | None = ..., once: str | None = ...
    ) -> Subject: ...
    def advance(
        self, subject_id: SubjectId, event: Event, *, attempt: int | None = None, once: str | None = None
    ) -> Subject:
        """Record the event, decide, and insert the new steps, in one transaction.

        A step's result counts only from its latest `attempt`; otherwise this raises Stale.
        An event with a `once` key that is already in the log changes nothing.
        """
        with self.database.writing() as connection:
            return _advance(connection, subject_id, event, attempt, once)

    def split(self, task_id: int, event: Resolved, add_parts: AddParts, *, above: int, once: str | None) -> Task:
        """Create the parts and record the answer in one transaction, so that a refused answer leaves no part behind."""
        with self.database.writing() as connection:
            whole = _load_task(connection, task_id)
            if _is_recorded(connection, task_id, once):
                return whole
            parts = add_parts(whole, lambda part, origin: _create(connection, part, above, origin).id)
            after = _advance(connection, task_id, event.but(parts=parts), None, once)
        assert isinstance(after, Task)
        return after

    def is_empty(self) -> bool:
        with self.database.reading() as connection:
            return connection.scalar(select(subjects.c.key).limit(1)) is None

    def recorded_once(self, task_id: int) -> set[str]:
        query = select(events.c.once).where(rows_of(events, task_id), events.c.once.is_not(None))
        with self.database.reading() as connection:
            return set(connection.scalars(query))

    def open_versions(self) -> dict[int, int]:
        """The tasks that have not ended, each with a number that changes when the task does."""
        is_open = subjects.c.status.in_(("queued", "in_progress", "in_review", "escalated"))
        query = select(subjects.c.number, subjects.c.last_event).where(subjects.c.kind == "task", is_open)
        with self.database.reading() as connection:
            return {row.number: row.last_event for row in connection.execute(query)}

    def claim(self, subject_id: SubjectId, step: str) -> int:
        """Begin a new attempt at a step, which voids any earlier one. Raises Stale if it is not wanted."""
        with self.database.writing() as connection:
            which = {"subject": subject_key(subject_id), "key": step, "state": "pending"}
            last: int | None = rows.value(connection, steps.c.attempt, **which)
            if last is None:
                raise Stale(f"step {step} is not pending")
            rows.update(connection, steps, {"attempt": last + 1}, **which)
            return last + 1

    def task(self, task_id: int) -> Task:
        with self.database.reading() as connection:
            task = _load_task(connection, task_id)
        return self.merge_queue.with_positions([task])[0]

    def subject(self, subject_id: SubjectId) -> Subject:
        with self.database.reading() as connection:
            return _load(connection, subject_id)[0]

    def tasks(self) -> list[Task]:
        return self.reader.tasks()

    def from_origin(self, prefix: str, containing: str = "") -> list[Task]:
        query = select(subjects.c.document).where(subjects.c.origin.startswith(prefix, autoescape=True))
        query = query.where(subjects.c.origin.contains(containing, autoescape=True))
        with self.database.reading() as connection:
            return [
                Task.model_validate_json(document) for document in connection.scalars(query.order_by(subjects.c.number))
            ]

    def with_work(self) -> dict[int, int]:
        """The tasks that need a supervisor, each with a number that changes when the task does."""
        with self.database.querying() as query:
            return {number: version for number, version in query(_WITH_WORK, {})}  # noqa: C416

    def work_version(self, subject_id: SubjectId) -> int | None:
        """As `with_work`, for one subject. None if it needs no supervisor."""
        with self.database.reading() as connection:
            version: int | None = rows.value(
                connection, subjects.c.last_event, key=subject_key(subject_id), has_work=True
            )
        return version

    def status(self, task_id: int) -> tuple[str, float] | None:
        """Its status, and when anything last happened to it."""
        with self.database.reading() as connection:
            found = rows.find(connection, subjects.c.status, subjects.c.updated_at, key=subject_key(task_id))
        return next(((status, at) for status, at in found), None)

    def count_waiting_for(self, *what: WaitingFor) -> int:
        with self.database.reading() as connection:
            return connection.scalar(select(func.count()).where(subjects.c.waiting_for.in_(what))) or 0

    def frozen_config(self, task: Subject, current: Callable[[], Config]) -> Config:
        """The config for the task's epoch. The first step to ask stores the current one, and later steps get that."""
        which = {"subject": subject_key(task.id), "epoch": task.epoch}
        with self.database.reading() as connection:
            stored = rows.value(connection, configs.c.config, **which)
        if stored is None:
            ours = current().model_dump_json()
            with self.database.writing() as connection:
                stored = rows.value(connection, configs.c.config, **which)
                if stored is None:
                    rows.insert(connection, configs, config=(stored := ours), **which)
        return _parse_config(stored)

    def thaw_config(self, task: Subject) -> None:
        with self.database.writing() as connection:
            connection.execute(configs.delete().where(rows_of(configs, task.id, epoch=task.epoch)))

    def put_artifact(self, subject_id: SubjectId, name: str, content: bytes) -> None:
        with self.database.writing() as connection:
            _put_artifact(connection, subject_id, name, content)

    def artifact(self, subject_id: SubjectId, name: str) -> bytes | None:
        with self.database.reading() as connection:
            content = rows.value(connection, artifacts.c.content, subject=subject_key(subject_id), name=name)
        return None if content is None else bytes(content)

    def artifact_names(self, subject_id: SubjectId) -> list[str]:
        with self.database.reading() as connection:
            return sorted(connection.scalars(select(artifacts.c.name).where(rows_of(artifacts, subject_id))))

    def events(self, subject_id: SubjectId | None = None) -> list[dict[str, object]]:
        with self.database.reading() as connection:
            return audit.entries(connection, None if subject_id is None else subject_key(subject_id))

    def audit(self) -> audit.Audit:
        with self.database.reading() as connection:
            return audit.verify(connection)


def _create(connection: Connection, event: Created, above: int, origin: str | None) -> Task:
    if origin and (known := connection.scalar(select(subjects.c.number).where(subjects.c.origin == origin))):
        return _load_task(connection, known)
    highest = connection.scalar(select(func.max(subjects.c.number)).where(subjects.c.kind == "task"))
    task = Task(id=max(highest or 0, above) + 1, **{k: v for k, v in event if k in Task.model_fields and v is not None})
    key = subject_key(task.id)
    names = {"key": key, "kind": "task", "number": task.id, "origin": origin}
    connection.execute(subjects.insert().values(names | _columns(task, audit.Link())))
    _save(connection, task, audit.append(connection, key, audit.Link(), event))
    return task


def _advance(
    connection: Connection, subject_id: SubjectId, event: Event, attempt: int | None, once: str | None
) -> Subject:
    (before, last), name = _load(connection, subject_id), subject_key(subject_id)
    event = event.but(at=clock.now())
    if _is_recorded(connection, subject_id, once):
        return before
    if isinstance(event, StepEnded):
        fence = {"subject": name, "key": event.step, "attempt": attempt, "state": "pending"}
        if not rows.update(connection, steps, {"state": "ended"}, **fence):
            raise Stale(f"attempt {attempt} at step {event.step} no longer counts")
    task, new_steps = decide(before, event)
    pending = {key for (key,) in rows.find(connection, steps.c.key, subject=name, state="pending")}
    for key in pending - {step.key for step in task.pending}:
        rows.update(connection, steps, {"state": "dropped"}, subject=name, key=key)
    for step in new_steps:
        values = {"key": step.key, "payload": step.model_dump_json(), "not_before": step.not_before}
        rows.insert(connection, steps, subject=name, state="pending", attempt=0, **values)
    _save(connection, task, audit.append(connection, name, last, event, once))
    if isinstance(before, Task) and isinstance(task, Task):
        inbox.record_change(connection, before, task, event, last.number + 1)
        if dependencies.reschedules_parts(before, task):
            parts = [_load_task(connection, number) for number in before.parts]
            for number, scheduled in dependencies.schedule_parts(before, task, parts, event.actor):
                _advance(connection, number, scheduled, None, None)
        # In this transaction, so that of two plans which end at once, the second always sees the first.
        if overlap.may_have_to_wait(before, task) and (
            found := overlap.PlannedFiles(at_work(connection)).in_the_way_of(task)
        ):
            return _advance(connection, task.id, OverlapFound(overlap=found), None, None)
    return task


def _put_artifact(connection: Connection, subject_id: SubjectId, name: str, content: bytes) -> None:
    rows.delete(connection, artifacts, subject=subject_key(subject_id), name=name)
    rows.insert(connection, artifacts, subject=subject_key(subject_id), name=name, content=content)


def _is_recorded(connection: Connection, subject_id: SubjectId, once: str | None) -> bool:
    return bool(once and rows.value(connection, events.c.number, subject=subject_key(subject_id), once=once))


@lru_cache(maxsize=4)
def _parse_config(stored: str) -> Config:
    """Most rounds freeze the same config."""
    return Config.model_validate_json(stored)


def _load(connection: Connection, subject_id: SubjectId) -> tuple[Task | StandaloneReview, audit.Link]:
    columns = (subjects.c.document, subjects.c.last_event, subjects.c.last_hash)
    if not (found := rows.find(connection, *columns, key=subject_key(subject_id))):
        raise SetupError("no_such_task", f"There is no task {subject_id}. `agent-flow status` lists them.")
    [(document, *last)] = found
    model = StandaloneReview if isinstance(subject_id, ReviewId) else Task
    return model.model_validate_json(document), audit.Link(*last)


def _load_task(connection: Connection, task_id: int) -> Task:
    task = _load(connection, task_id)[0]
    assert isinstance(task, Task)
    return task


def _columns(task: Subject, last: audit.Link) -> dict[str, object]:
    return {
        "status": task.status,
        "waiting_for": task.waiting_for,
        "has_work": task.has_work,
        "has_dependencies": isinstance(task, Task) and bool(task.after),
        "document": task.model_dump_json(),
        "last_event": last.number,
        "last_hash": last.hash,
        "updated_at": clock.now(),
    }


def _save(connection: Connection, task: Subject, last: audit.Link) -> None:
    rows.update(connection, subjects, _columns(task, last), key=subject_key(task.id))
