"""Copies one store's rows into another."""

from sqlalchemy import Connection, select

from orchestrator.domain.errors import Refused
from orchestrator.store import audit
from orchestrator.store.tables import metadata, subjects

_ROWS_AT_ONCE = 200


def require_empty(target: Connection, name: str) -> None:
    if target.scalar(select(subjects.c.key).limit(1)) is not None:
        raise Refused("store_in_use", f"The store {name} is in use already, and two stores cannot be merged.")


def copy_rows(source: Connection, target: Connection) -> audit.Audit:
    """Returns the audit of the copy, which says just what that of the source does."""
    target.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")  # It waits while the source is read.
    for table in metadata.sorted_tables:
        for rows in source.execute(select(table)).mappings().partitions(_ROWS_AT_ONCE):
            target.execute(table.insert(), [dict(row) for row in rows])
    before, after = audit.verify(source), audit.verify(target)
    if (before.events, before.heads, sorted(before.problems)) != (after.events, after.heads, sorted(after.problems)):
        raise Refused("copy_differs", "The copy's audit chain differs from the original's, so nothing was moved.")
    return after
