"""Notifications waiting to be sent. Each is posted with no target, and then copied for every configured one."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

from sqlalchemy import ColumnElement, Connection, and_, bindparam, select

from orchestrator import clock
from orchestrator.domain.notifications import Notice
from orchestrator.store import rows
from orchestrator.store.database import Database
from orchestrator.store.tables import outbox

State = Literal["posted", "pending", "failed", "closed"]
_KEPT_SECONDS = 7 * 86400
_LIVE = outbox.c.state.in_(("posted", "pending", "failed"))
_TARGETS = select(outbox.c.target).where(_LIVE).distinct()
_CLOSE_OTHERS = outbox.update().where(_LIVE, outbox.c.target.not_in(bindparam("targets"))).values(state="closed")
_FORGET = outbox.delete().where(outbox.c.state == "closed", outbox.c.due_at < bindparam("before"))


@dataclass(frozen=True)
class Delivery:
    notice: Notice
    target: str
    attempts: int
    due_at: float


def post(connection: Connection, notice: Notice) -> None:
    """Does nothing if a notice with this key has been posted before."""
    if rows.value(connection, outbox.c.key, key=notice.key) is None:
        values = {"key": notice.key, "notice": notice.model_dump_json(), "due_at": notice.at}
        rows.insert(connection, outbox, target="", state="posted", attempts=0, **values)


class Outbox:
    def __init__(self, database: Database) -> None:
        self.database = database

    def post(self, notice: Notice) -> None:
        with self.database.writing() as connection:
            post(connection, notice)

    def address(self, targets: Collection[str]) -> None:
        """Copy each new notice for these targets, and give up on all other targets."""
        with self.database.reading() as connection:
            if set(connection.scalars(_TARGETS)) <= set(targets):
                return
        with self.database.writing() as connection:
            posted = connection.execute(select(outbox).where(outbox.c.state == "posted")).all()
            if copies := [row._asdict() | {"target": name, "state": "pending"} for row in posted for name in targets]:
                connection.execute(outbox.insert(), copies)
            connection.execute(_CLOSE_OTHERS, {"targets": list(targets)})
            connection.execute(_FORGET, {"before": clock.now() - _KEPT_SECONDS})

    def next_for(self, target: str) -> Delivery | None:
        query = select(outbox).where(outbox.c.state == "pending", outbox.c.target == target)
        with self.database.reading() as connection:
            row = connection.execute(query.order_by(outbox.c.due_at).limit(1)).first()
        return Delivery(Notice.model_validate_json(row.notice), target, row.attempts, row.due_at) if row else None

    def close(self, delivery: Delivery, *, sent: bool) -> None:
        """End a delivery. If it was sent, the target works again, so its earlier failures are closed too."""
        missed = and_(outbox.c.target == delivery.target, outbox.c.state == "failed")
        with self.database.writing() as connection:
            which = _row(delivery) | missed if sent else _row(delivery)
            connection.execute(outbox.update().where(which).values(state="closed"))

    def fail(self, delivery: Delivery, error: str, retry_at: float | None) -> None:
        state: State = "failed" if retry_at is None else "pending"
        values = {"attempts": delivery.attempts + 1, "error": error, "due_at": retry_at or clock.now()}
        with self.database.writing() as connection:
            connection.execute(outbox.update().where(_row(delivery)).values(state=state, **values))

    def retry_now(self) -> None:
        now = clock.now()
        with self.database.writing() as connection:
            later = and_(outbox.c.state == "pending", outbox.c.due_at > now)
            connection.execute(outbox.update().where(later).values(due_at=now))


def _row(delivery: Delivery) -> ColumnElement[bool]:
    return and_(outbox.c.key == delivery.notice.key, outbox.c.target == delivery.target)
