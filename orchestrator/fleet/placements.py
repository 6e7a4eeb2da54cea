"""Which site has each step that has begun, and each task's checkout.

A placement is a lease. Its site renews it, and another may take it once it has lapsed.
"""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass

from sqlalchemy import ColumnElement, Connection, and_, select, tuple_

from orchestrator.core.state_machine import Stale
from orchestrator.domain.steps import Step
from orchestrator.domain.subjects import subject_key
from orchestrator.fleet.workers import NOW
from orchestrator.store.database import Database
from orchestrator.store.keys import rows_of
from orchestrator.store.tables import desks, placements, steps, subjects
from orchestrator.supervisor.job import StepKey

_ITS_STEP = and_(steps.c.subject == placements.c.subject, steps.c.key == placements.c.key)
_IS_WANTED = select(steps.c.key).where(_ITS_STEP, steps.c.state == "pending").correlate(placements).exists()


@dataclass(frozen=True)
class Placement:
    task_id: int
    step: Step
    site: str
    moves: int
    """How often it has gone to another site."""
    harness: str | None
    """The one whose slot it holds."""
    parked: str | None
    """If it is not running: why, as a `StoredPostponement`."""
    silent_for: float
    is_wanted: bool

    @property
    def key(self) -> StepKey:
        return self.task_id, self.step.key

    def still_holds(self, placed: Mapping[StepKey, "Placement"]) -> bool:
        now = placed.get(self.key)
        return now is not None and now.is_wanted and (now.site, now.moves) == (self.site, self.moves)

    def require(self, connection: Connection) -> None:
        """Every write of the step begins with this check, so a host that has lost the step records nothing."""
        if connection.scalar(select(placements.c.key).where(self.row, placements.c.parked.is_(None))) is None:
            raise Stale(f"step {self.step.key} has been taken over")

    @property
    def row(self) -> ColumnElement[bool]:
        return rows_of(placements, self.task_id, key=self.step.key, site=self.site, moves=self.moves)


class Placements:
    def __init__(self, database: Database) -> None:
        self.database = database

    def all(self, site: str | None = None) -> dict[StepKey, Placement]:
        with self.database.reading() as connection:
            found = _read(connection, *([] if site is None else [placements.c.site == site]))
        return {placement.key: placement for placement in found}

    def place(
        self,
        key: StepKey,
        site: str,
        harness: str | None,
        takeover: float,
        then: Callable[[Connection], None] = lambda connection: None,
    ) -> Placement:
        """Raises Stale if the step is not wanted, or runs at another site that has been heard from in time."""
        task_id, name = key
        ours = rows_of(placements, task_id, key=name)
        with self.database.writing() as connection:
            if connection.scalar(select(steps.c.state).where(rows_of(steps, task_id, key=name))) != "pending":
                raise Stale(f"step {name} is not pending")
            moves = 0
            for last in _read(connection, ours):
                if last.site != site and last.parked is None and last.silent_for < takeover:
                    raise Stale(f"step {name} is running elsewhere")
                moves = last.moves + (last.site != site)
                connection.execute(placements.delete().where(ours))
            values = {"key": name, "site": site, "moves": moves, "harness": harness, "seen_at": NOW}
            connection.execute(placements.insert().values(subject=subject_key(task_id), **values))
            then(connection)
            return _read(connection, ours)[0]

    def renew(self, site: str, keys: Collection[StepKey]) -> None:
        if keys:
            named = tuple_(placements.c.subject, placements.c.key).in_(
                [(subject_key(task), name) for task, name in keys]
            )
            with self.database.writing() as connection:
                connection.execute(placements.update().where(placements.c.site == site, named).values(seen_at=NOW))

    def leave(self, placement: Placement, why: str | None) -> None:
        """One that is still wanted stays, since the site has its progress. With no `why`, its program runs on."""
        with self.database.writing() as connection:
            connection.execute(placements.update().where(placement.row).values(parked=why, seen_at=NOW))
            connection.execute(placements.delete().where(placement.row, ~_IS_WANTED))

    def drop_unwanted(self, takeover: float) -> None:
        """Those that no site will come back for."""
        idle = placements.c.parked.is_not(None) | (placements.c.seen_at <= NOW - takeover)
        with self.database.writing() as connection:
            connection.execute(placements.delete().where(idle, ~_IS_WANTED))

    def checkout_of(self, task_id: int) -> tuple[str | None, str | None]:
        """The site that has the task's checkout, and the unfinished work in it."""
        with self.database.reading() as connection:
            row = connection.execute(select(desks.c.site, desks.c.packed).where(rows_of(desks, task_id))).first()
        return (row.site, row.packed) if row else (None, None)

    def set_checkout(self, task_id: int, site: str, unfinished: str | None) -> None:
        with self.database.writing() as connection:
            connection.execute(desks.delete().where(rows_of(desks, task_id)))
            connection.execute(desks.insert().values(subject=subject_key(task_id), site=site, packed=unfinished))


def adopt(connection: Connection, task_id: int, site: str, begun: Collection[str], *, has_checkout: bool) -> None:
    """For a task that joins the fleet with work under way at this site."""
    for key in begun:
        connection.execute(
            placements.insert().values(subject=subject_key(task_id), key=key, site=site, moves=0, seen_at=NOW)
        )
    if has_checkout:
        connection.execute(desks.insert().values(subject=subject_key(task_id), site=site))


def _read(connection: Connection, *conditions: ColumnElement[bool]) -> list[Placement]:
    own = placements.c
    columns = (own.site, own.moves, own.harness, own.parked, NOW - own.seen_at, steps.c.state == "pending")
    query = select(subjects.c.number, steps.c.payload, *columns).join_from(placements, steps, _ITS_STEP)
    rows = connection.execute(query.join(subjects, subjects.c.key == own.subject).where(*conditions))
    return [Placement(row.number, Step.model_validate_json(row.payload), *row[2:]) for row in rows]
