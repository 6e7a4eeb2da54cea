"""Each time that a task has waited for a person. The waits that have not ended are the inbox."""

from dataclasses import dataclass

from sqlalchemy import ColumnElement, Connection, bindparam, func, select

from orchestrator.core.state_machine import COMMANDS
from orchestrator.domain.events import Event
from orchestrator.domain.notifications import Need, Notice, WaitPeriod, need
from orchestrator.domain.subjects import subject_key
from orchestrator.domain.tasks import Task
from orchestrator.store import outbox, rows
from orchestrator.store.database import Database
from orchestrator.store.keys import rows_of
from orchestrator.store.merge_queue import MergeQueue
from orchestrator.store.tables import subjects, waits

_OPEN = waits.c.ended_at.is_(None)
_END = waits.update().where(waits.c.subject == bindparam("whose"), _OPEN)


@dataclass(frozen=True)
class Waiting:
    task: Task
    need: Need
    since: float


def record_change(connection: Connection, before: Task, after: Task, event: Event, number: int) -> None:
    """Begin or end a wait. This is in the event's transaction, so no question is ever asked without its notice."""
    was, now = ((need(task), task.escalation and task.escalation.kind) for task in (before, after))
    if was == now:
        return
    connection.execute(_END, {"whose": subject_key(after.id), "ended_at": event.at})
    wanted, escalation = now
    if wanted is None:
        return
    key = subject_key(after.id)
    rows.insert(connection, waits, subject=key, event=number, need=wanted, escalation=escalation, began_at=event.at)
    if after.red_base and _first_on_red_base(connection) != after.id:
        return  # A red base stops many tasks, and one notification is enough.
    if type(event) not in COMMANDS:  # Whoever gave the command has just seen what came of it.
        outbox.post(connection, Notice(key=f"{key}/{number}", kind=wanted, at=event.at, task=after.id))


def _first_on_red_base(connection: Connection) -> int | None:
    """The task that has waited longest for a red base. Few others are escalated and have work: it is their tester's."""
    query = select(subjects.c.document).join_from(waits, subjects).where(_OPEN, subjects.c.has_work.is_(True))
    with connection.scalars(query.where(subjects.c.status == "escalated").order_by(waits.c.began_at)) as documents:
        return next((task.id for task in map(Task.model_validate_json, documents) if task.red_base), None)


class Inbox:
    def __init__(self, database: Database, merge_queue: MergeQueue) -> None:
        self.database, self._merge_queue = database, merge_queue

    def oldest(self, limit: int | None = None, skip: int = 0, *, after: float = 0) -> list[Waiting]:
        query = select(subjects.c.document, waits.c.need, waits.c.began_at).join_from(waits, subjects).where(_OPEN)
        query = query.where(waits.c.began_at > after).order_by(waits.c.began_at)
        with self.database.reading() as connection:
            rows = connection.execute(query.limit(limit).offset(skip)).all()
        tasks = self._merge_queue.with_positions([Task.model_validate_json(row.document) for row in rows])
        return [Waiting(task, row.need, row.began_at) for task, row in zip(tasks, rows, strict=True)]

    def first_on_red_base(self) -> int | None:
        with self.database.reading() as connection:
            return _first_on_red_base(connection)

    def count(self) -> int:
        with self.database.reading() as connection:
            return connection.scalar(select(func.count()).select_from(waits).where(_OPEN)) or 0

    def since(self, task_id: int) -> float | None:
        """When the task's present wait began."""
        with self.database.reading() as connection:
            moment: float | None = connection.scalar(select(waits.c.began_at).where(rows_of(waits, task_id), _OPEN))
        return moment

    def open_since(self, moment: float) -> list[WaitPeriod]:
        return self._waits(_OPEN | (waits.c.ended_at >= moment))

    def of_task(self, task_id: int) -> list[WaitPeriod]:
        return self._waits(rows_of(waits, task_id))

    def _waits(self, which: ColumnElement[bool]) -> list[WaitPeriod]:
        query = select(waits.c.need, waits.c.escalation, waits.c.began_at, waits.c.ended_at)
        with self.database.reading() as connection:
            return [WaitPeriod(*row) for row in connection.execute(query.where(which))]

    def escalations(self) -> dict[str, int]:
        """How many there have ever been of each kind."""
        kind = waits.c.escalation
        with self.database.reading() as connection:
            rows = connection.execute(select(kind, func.count()).where(kind.is_not(None)).group_by(kind))
            return {name: count for name, count in rows}  # noqa: C416

    def seconds(self) -> dict[str, float]:
        """The length of all the waits that have ended, by need."""
        query = select(waits.c.need, func.sum(waits.c.ended_at - waits.c.began_at)).where(~_OPEN)
        with self.database.reading() as connection:
            return {name: float(total) for name, total in connection.execute(query.group_by(waits.c.need))}
