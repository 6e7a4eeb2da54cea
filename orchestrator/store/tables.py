"""The tables. A test proves that the migrations add up to them, and `revision.py` names the last one."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Float,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    UniqueConstraint,
    false,
)

metadata = MetaData()


def _subject() -> Column[str]:
    return Column("subject", Text, ForeignKey("subjects.key"), primary_key=True)


subjects = Table(
    "subjects",
    metadata,
    Column("key", Text, primary_key=True),
    Column("kind", Text, nullable=False),
    Column("number", Integer, nullable=False),
    Column("status", Text, nullable=False),
    Column("waiting_for", Text),
    Column("has_work", Boolean, nullable=False),
    Column("has_dependencies", Boolean, nullable=False, server_default=false()),
    Column("origin", Text),
    Column("document", Text, nullable=False),  # The whole subject as JSON. The columns above it are for queries.
    Column("last_event", Integer, nullable=False),
    Column("last_hash", Text, nullable=False),
    Column("updated_at", Float, nullable=False),
    UniqueConstraint("kind", "number", name="one_subject_per_number"),
    UniqueConstraint("origin", name="one_subject_per_origin"),
    Index("subjects_with_work", "has_work"),
    Index("subjects_by_wait", "waiting_for"),
    Index("subjects_by_status", "kind", "status", "updated_at"),
    Index("subjects_by_change", "updated_at"),
)

events = Table(
    "events",
    metadata,
    _subject(),
    Column("number", Integer, primary_key=True),
    Column("at", Text, nullable=False),
    Column("kind", Text, nullable=False),
    Column("actor", Text, nullable=False),
    Column("payload", Text, nullable=False),
    Column("once", Text),
    Column("hash", Text, nullable=False),
    UniqueConstraint("subject", "once", name="recorded_once"),
)

steps = Table(
    "steps",
    metadata,
    _subject(),
    Column("key", Text, primary_key=True),
    Column("payload", Text, nullable=False),
    Column("state", Text, nullable=False),
    Column("not_before", Float, nullable=False),
    Column("attempt", Integer, nullable=False),
    Index("steps_by_state", "state", "not_before"),
)

configs = Table(
    "configs",
    metadata,
    _subject(),
    Column("epoch", Integer, primary_key=True),
    Column("config", Text, nullable=False),
)

artifacts = Table(
    "artifacts",
    metadata,
    _subject(),
    Column("name", Text, primary_key=True),
    Column("content", LargeBinary, nullable=False),
)

runs = Table(
    "runs",
    metadata,
    _subject(),
    Column("key", Text, primary_key=True),
    Column("harness", Text, nullable=False),
    Column("started_at", Float, nullable=False),
    Column("counted_at", Float, nullable=False),
    Column("tokens", BigInteger, nullable=False),
    Column("cost_usd", Float, nullable=False),
    Column("is_priced", Boolean, nullable=False),
    Index("runs_by_start", "harness", "started_at"),
    Index("runs_by_day", "counted_at", "tokens", "cost_usd", "is_priced"),
)

pauses = Table(
    "pauses",
    metadata,
    Column("scope", Text, primary_key=True),
    Column("pause", Text, nullable=False),
)

# Each time that a task waited for a person. See `inbox.py`.
waits = Table(
    "waits",
    metadata,
    _subject(),
    Column("event", Integer, primary_key=True),
    Column("need", Text, nullable=False),
    Column("escalation", Text),
    Column("began_at", Float, nullable=False),
    Column("ended_at", Float),
    Index("waits_by_end", "ended_at", "began_at"),
)

# The commits that each operator has been shown. See `last_seen.py`.
looks = Table(
    "looks",
    metadata,
    _subject(),
    Column("operator", Text, primary_key=True),
    Column("head", Text, primary_key=True),
    Column("base", Text, nullable=False),
    Column("at", Float, nullable=False),
)

outbox = Table(
    "outbox",
    metadata,
    Column("key", Text, primary_key=True),
    Column("target", Text, primary_key=True),
    Column("notice", Text, nullable=False),
    Column("state", Text, nullable=False),
    Column("attempts", Integer, nullable=False),
    Column("due_at", Float, nullable=False),
    Column("error", Text),
    Index("outbox_by_state", "state", "due_at"),
)

tokens = Table(
    "tokens",
    metadata,
    Column("hash", Text, primary_key=True),
    Column("operator", Text, nullable=False),
    Column("kind", Text, nullable=False),
    Column("created_at", Float, nullable=False),
    Column("expires_at", Float),
)

# The remaining tables are only used by a fleet.

fleet = Table(
    "fleet",
    metadata,
    Column("id", Text, primary_key=True),
    Column("leader", Text),
    Column("led_at", Float, nullable=False),
)

workers = Table(
    "workers",
    metadata,
    Column("site", Text, primary_key=True),
    Column("session", Text, nullable=False),
    Column("card", Text, nullable=False),
    Column("seen_at", Float, nullable=False),
)

placements = Table(
    "placements",
    metadata,
    _subject(),
    Column("key", Text, primary_key=True),
    Column("site", Text, nullable=False),
    Column("moves", Integer, nullable=False),
    Column("harness", Text),
    Column("parked", Text),
    Column("seen_at", Float, nullable=False),
)

# Which host has each task's implementer checkout.
desks = Table(
    "desks",
    metadata,
    _subject(),
    Column("site", Text, nullable=False),
    Column("packed", Text),
)

# The tasks' logs.
journal = Table(
    "journal",
    metadata,
    _subject(),
    Column("number", Integer, primary_key=True),
    Column("entry", Text, nullable=False),
)

outputs = Table(
    "outputs",
    metadata,
    _subject(),
    Column("name", Text, primary_key=True),
    Column("content", LargeBinary, nullable=False),
)
