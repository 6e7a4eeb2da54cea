"""Subjects and all that belongs to them; pauses, the outbox and tokens."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def _subject() -> sa.Column[str]:
    return sa.Column("subject", sa.Text, sa.ForeignKey("subjects.key"), primary_key=True)


def upgrade() -> None:
    op.create_table(
        "subjects",
        sa.Column("key", sa.Text, primary_key=True),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("number", sa.Integer, nullable=False),
        sa.Column("status", sa.Text, nullable=False),
        sa.Column("waiting_for", sa.Text),
        sa.Column("has_work", sa.Boolean, nullable=False),
        sa.Column("origin", sa.Text),
        sa.Column("state", sa.Text, nullable=False),
        sa.Column("last_event", sa.Integer, nullable=False),
        sa.Column("last_hash", sa.Text, nullable=False),
        sa.Column("updated_at", sa.Float, nullable=False),
        sa.UniqueConstraint("kind", "number", name="one_subject_per_number"),
        sa.UniqueConstraint("origin", name="one_subject_per_origin"),
    )
    op.create_index("subjects_with_work", "subjects", ["has_work"])
    op.create_index("subjects_by_wait", "subjects", ["waiting_for"])
    op.create_index("subjects_by_status", "subjects", ["kind", "status", "updated_at"])
    op.create_index("subjects_by_change", "subjects", ["updated_at"])
    op.create_table(
        "events",
        _subject(),
        sa.Column("number", sa.Integer, primary_key=True),
        sa.Column("at", sa.Text, nullable=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("actor", sa.Text, nullable=False),
        sa.Column("payload", sa.Text, nullable=False),
        sa.Column("once", sa.Text),
        sa.Column("hash", sa.Text, nullable=False),
        sa.UniqueConstraint("subject", "once", name="recorded_once"),
    )
    op.create_table(
        "steps",
        _subject(),
        sa.Column("key", sa.Text, primary_key=True),
        sa.Column("payload", sa.Text, nullable=False),
        sa.Column("state", sa.Text, nullable=False),
        sa.Column("not_before", sa.Float, nullable=False),
        sa.Column("attempt", sa.Integer, nullable=False),
    )
    op.create_index("steps_by_state", "steps", ["state", "not_before"])
    op.create_table(
        "configs",
        _subject(),
        sa.Column("epoch", sa.Integer, primary_key=True),
        sa.Column("config", sa.Text, nullable=False),
    )
    op.create_table(
        "artifacts",
        _subject(),
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("content", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "runs",
        _subject(),
        sa.Column("key", sa.Text, primary_key=True),
        sa.Column("harness", sa.Text, nullable=False),
        sa.Column("started_at", sa.Float, nullable=False),
        sa.Column("counted_at", sa.Float, nullable=False),
        sa.Column("tokens", sa.BigInteger, nullable=False),
        sa.Column("cost_usd", sa.Float, nullable=False),
        sa.Column("is_priced", sa.Boolean, nullable=False),
    )
    op.create_index("runs_by_start", "runs", ["harness", "started_at"])
    op.create_index("runs_by_day", "runs", ["counted_at", "tokens", "cost_usd", "is_priced"])
    op.create_table(
        "pauses",
        sa.Column("scope", sa.Text, primary_key=True),
        sa.Column("pause", sa.Text, nullable=False),
    )
    op.create_table(
        "waits",
        _subject(),
        sa.Column("event", sa.Integer, primary_key=True),
        sa.Column("need", sa.Text, nullable=False),
        sa.Column("escalation", sa.Text),
        sa.Column("began_at", sa.Float, nullable=False),
        sa.Column("ended_at", sa.Float),
    )
    op.create_index("waits_by_end", "waits", ["ended_at", "began_at"])
    op.create_table(
        "looks",
        _subject(),
        sa.Column("operator", sa.Text, primary_key=True),
        sa.Column("head", sa.Text, primary_key=True),
        sa.Column("base", sa.Text, nullable=False),
        sa.Column("at", sa.Float, nullable=False),
    )
    op.create_table(
        "outbox",
        sa.Column("key", sa.Text, primary_key=True),
        sa.Column("target", sa.Text, primary_key=True),
        sa.Column("notice", sa.Text, nullable=False),
        sa.Column("state", sa.Text, nullable=False),
        sa.Column("attempts", sa.Integer, nullable=False),
        sa.Column("due_at", sa.Float, nullable=False),
        sa.Column("error", sa.Text),
    )
    op.create_index("outbox_by_state", "outbox", ["state", "due_at"])
    op.create_table(
        "tokens",
        sa.Column("hash", sa.Text, primary_key=True),
        sa.Column("operator", sa.Text, nullable=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("created_at", sa.Float, nullable=False),
        sa.Column("expires_at", sa.Float),
    )
