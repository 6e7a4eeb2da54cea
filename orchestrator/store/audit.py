"""The event log. Each subject's events form a hash chain, whose end is kept with its state."""

import hashlib
import json
from dataclasses import dataclass
from datetime import UTC, datetime

from sqlalchemy import Connection, select

from orchestrator import clock
from orchestrator.domain.events import Event
from orchestrator.store import rows
from orchestrator.store.tables import events, subjects


@dataclass(frozen=True)
class Link:
    number: int = 0
    hash: str = ""


@dataclass(frozen=True)
class Audit:
    events: int
    heads: dict[str, str]
    problems: list[str]


def _digest(previous: str, *fields: object) -> str:
    return hashlib.sha256(json.dumps([previous, *fields]).encode()).hexdigest()


def append(connection: Connection, subject: str, last: Link, event: Event, once: str | None = None) -> Link:
    row = {
        "subject": subject,
        "number": last.number + 1,
        "at": datetime.fromtimestamp(event.at or clock.now(), UTC).isoformat(timespec="milliseconds"),
        "kind": type(event).__name__,
        "actor": event.actor,
        "payload": event.model_dump_json(exclude={"actor", "at"}, by_alias=True),
        "once": once,
    }
    digest = _digest(last.hash, *row.values())
    rows.insert(connection, events, **row, hash=digest)
    return Link(last.number + 1, digest)


def append_to_only(connection: Connection, kind: str, event: Event, document: str = "{}") -> int:
    """Log an event of the daemon or of the rules, creating that subject if need be. Returns the event's number."""
    ours = subjects.c.key == kind
    last = connection.execute(select(subjects.c.last_event, subjects.c.last_hash).where(ours)).first()
    link = Link(*last or ())
    values = {"document": document, "updated_at": clock.now(), "last_event": link.number, "last_hash": link.hash}
    if last is None:
        connection.execute(subjects.insert().values(key=kind, kind=kind, number=0, status="", has_work=False, **values))
    link = append(connection, kind, link, event)
    connection.execute(
        subjects.update().where(ours).values(values | {"last_event": link.number, "last_hash": link.hash})
    )
    return link.number


def entries(connection: Connection, subject: str | None) -> list[dict[str, object]]:
    query = select(events).order_by(events.c.at, events.c.subject, events.c.number)
    rows = connection.execute(query if subject is None else query.where(events.c.subject == subject))
    return [{**row._asdict(), "payload": json.loads(row.payload)} for row in rows]


def verify(connection: Connection) -> Audit:
    reached: dict[str, Link] = {}
    problems = []
    count = 0
    for row in connection.execute(select(events).order_by(events.c.subject, events.c.number)):
        last = reached.get(row.subject, Link())
        fields = (row.subject, row.number, row.at, row.kind, row.actor, row.payload, row.once)
        if row.number != last.number + 1:
            problems.append(f"{row.subject}: event {last.number + 1} is missing")
        elif row.hash != _digest(last.hash, *fields):
            problems.append(f"{row.subject}: event {row.number} was altered")
        reached[row.subject] = Link(row.number, row.hash)
        count += 1
    ends = connection.execute(select(subjects.c.key, subjects.c.last_event, subjects.c.last_hash))
    expected = {key: Link(number, digest) for key, number, digest in ends}
    problems += [
        f"{key}: the log does not end where its subject says"
        for key in sorted(expected.keys() | reached.keys())
        if expected.get(key) != reached.get(key)
    ]
    return Audit(count, {key: link.hash for key, link in reached.items()}, problems)
