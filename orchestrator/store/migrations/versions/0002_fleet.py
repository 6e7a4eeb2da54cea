"""What a fleet shares: its workers, where steps and checkouts are, and the logs."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def _subject() -> sa.Column[str]:
    return sa.Column("subject", sa.Text, sa.ForeignKey("subjects.key"), primary_key=True)


def upgrade() -> None:
    op.create_table(
        "fleet",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("leader", sa.Text),
        sa.Column("led_at", sa.Float, nullable=False),
    )
    op.create_table(
        "workers",
        sa.Column("site", sa.Text, primary_key=True),
        sa.Column("session", sa.Text, nullable=False),
        sa.Column("card", sa.Text, nullable=False),
        sa.Column("seen_at", sa.Float, nullable=False),
    )
    op.create_table(
        "placements",
        _subject(),
        sa.Column("key", sa.Text, primary_key=True),
        sa.Column("site", sa.Text, nullable=False),
        sa.Column("moves", sa.Integer, nullable=False),
        sa.Column("harness", sa.Text),
        sa.Column("parked", sa.Text),
        sa.Column("seen_at", sa.Float, nullable=False),
    )
    op.create_table("desks", _subject(), sa.Column("site", sa.Text, nullable=False), sa.Column("packed", sa.Text))
    op.create_table(
        "journal",
        _subject(),
        sa.Column("number", sa.Integer, primary_key=True),
        sa.Column("entry", sa.Text, nullable=False),
    )
    op.create_table(
        "outputs",
        _subject(),
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("content", sa.LargeBinary, nullable=False),
    )
