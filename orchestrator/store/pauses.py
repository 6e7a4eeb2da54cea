"""Pauses, of one harness or of all. The start and end of each are logged as events of the daemon."""

import json
from collections.abc import Callable

from sqlalchemy import Connection, select

from orchestrator import clock
from orchestrator.domain.events import Paused, Unpaused
from orchestrator.domain.notifications import Notice
from orchestrator.domain.runs import Pause
from orchestrator.store import audit, outbox, rows
from orchestrator.store.database import Database
from orchestrator.store.tables import events, pauses

_SUBJECT = "daemon"
_RECENT_EVENTS = 100


class Pauses:
    def __init__(self, database: Database) -> None:
        self.database = database

    def was_lifted_by_hand(self, harness: str) -> bool:
        """Whether it was an operator who ended this harness's latest pause."""
        which = (events.c.subject == _SUBJECT, events.c.kind == Unpaused.__name__)
        query = select(events.c.actor, events.c.payload).where(*which).order_by(events.c.number.desc())
        with self.database.reading() as connection:
            latest = connection.execute(query.limit(_RECENT_EVENTS)).all()
        actors = (row.actor for row in latest if json.loads(row.payload)["harness"] == harness)
        return bool(next(actors, "supervisor") != "supervisor")

    def begin(self, pause: Pause, actor: str = "supervisor", *, notifies: bool = True) -> bool:
        """Returns whether the pause is new. Another of the same kind only moves the time of the next try."""
        with self.database.writing() as connection:
            earlier = _read(connection).get(pause.harness)
            if earlier and earlier.kind == "operator":
                return False
            _write(connection, pause)
            if earlier and earlier.kind == pause.kind:
                return False
            number = audit.append_to_only(connection, _SUBJECT, Paused(actor=actor, pause=pause))
            if notifies and pause.kind != "operator":
                notice = Notice(key=f"{_SUBJECT}/{number}", kind="paused", at=clock.now(), harness=pause.harness)
                outbox.post(connection, notice)
            return True

    def retry_at(self, harness: str, moment: float) -> None:
        with self.database.writing() as connection:
            if (pause := _read(connection).get(harness)) and pause.kind != "operator":
                _write(connection, pause.but(until=moment))

    def lift(self, which: Callable[[Pause], bool], actor: str = "supervisor") -> list[Pause]:
        with self.database.reading() as connection:
            if not any(map(which, _read(connection).values())):
                return []
        with self.database.writing() as connection:
            lifted = list(filter(which, _read(connection).values()))
            for pause in lifted:
                connection.execute(pauses.delete().where(pauses.c.scope == (pause.harness or "")))
                audit.append_to_only(connection, _SUBJECT, Unpaused(actor=actor, harness=pause.harness))
        return lifted


def _read(connection: Connection) -> dict[str | None, Pause]:
    found = (Pause.model_validate_json(pause) for (pause,) in rows.find(connection, pauses.c.pause))
    return {pause.harness: pause for pause in found}


def _write(connection: Connection, pause: Pause) -> None:
    connection.execute(pauses.delete().where(pauses.c.scope == (pause.harness or "")))
    connection.execute(pauses.insert().values(scope=pause.harness or "", pause=pause.model_dump_json()))
