"""A fleet's workers, and which of them leads. Times are the database's, so the hosts' clocks need not agree.

A site is one clone of the repository with its state folder. A session is one run of the worker there.
"""

import uuid
from dataclasses import dataclass

from sqlalchemy import Connection, Float, cast, func, select

from orchestrator.core.state_machine import Stale
from orchestrator.store.database import Database
from orchestrator.store.tables import fleet, workers

NOW = cast(func.extract("epoch", func.clock_timestamp()), Float)
_FORGOTTEN_SECONDS = 7 * 86400


@dataclass(frozen=True)
class Member:
    site: str
    info: str
    """A `WorkerInfo`, as JSON."""
    silent_for: float
    leads: bool


class WorkerTable:
    def __init__(self, database: Database) -> None:
        self.database = database

    def fleet_id(self) -> str | None:
        with self.database.reading() as connection:
            found: str | None = connection.scalar(select(fleet.c.id))
        return found

    def register_fleet(self, fleet_id: str) -> str:
        """The fleet's id: this one, unless another clone was first."""
        with self.database.writing() as connection:
            if (known := connection.scalar(select(fleet.c.id))) is None:
                connection.execute(fleet.insert().values(id=fleet_id, led_at=0))
        return str(known or fleet_id)

    def join(self, site: str, info: str) -> str:
        """Begin a session, which ends any earlier one of this site."""
        session, ours = uuid.uuid4().hex, workers.c.site == site
        with self.database.writing() as connection:
            _resign(connection, connection.scalar(select(workers.c.session).where(ours)))
            connection.execute(workers.delete().where(ours | (workers.c.seen_at < NOW - _FORGOTTEN_SECONDS)))
            connection.execute(workers.insert().values(site=site, session=session, card=info, seen_at=NOW))
        return session

    def beat(self, session: str, info: str, stale_after: float) -> bool:
        """Returns whether it leads, as it does from now on if nobody else has for `stale_after` seconds."""
        with self.database.writing() as connection:
            ours = workers.update().where(workers.c.session == session)
            if not connection.execute(ours.values(card=info, seen_at=NOW)).rowcount:
                raise Stale("another worker has joined under this one's id")
            free = fleet.update().where((fleet.c.leader == session) | (fleet.c.led_at < NOW - stale_after))
            return bool(connection.execute(free.values(leader=session, led_at=NOW)).rowcount)

    def leave(self, session: str, stale_after: float | None) -> None:
        """With `stale_after`, it may be back: it stays listed, as if it had been silent for that long."""
        ours = workers.c.session == session
        with self.database.writing() as connection:
            _resign(connection, session)
            gone = workers.delete() if stale_after is None else workers.update().values(seen_at=NOW - stale_after)
            connection.execute(gone.where(ours))

    def members(self) -> list[Member]:
        leads = workers.c.session == select(fleet.c.leader).scalar_subquery()
        query = select(workers.c.site, workers.c.card, NOW - workers.c.seen_at, func.coalesce(leads, False))
        with self.database.reading() as connection:
            return [Member(*row) for row in connection.execute(query.order_by(workers.c.site))]


def require_lead(session: str, connection: Connection) -> None:
    if connection.scalar(select(fleet.c.leader)) != session:
        raise Stale("another worker leads now")


def _resign(connection: Connection, session: str | None) -> None:
    connection.execute(fleet.update().where(fleet.c.leader == session).values(leader=None, led_at=0))
