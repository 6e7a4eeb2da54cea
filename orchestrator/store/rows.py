"""Statements about the rows whose columns have given values.

Each shape is built once. SQLAlchemy takes three times as long to build a statement as to run it.
"""

from collections.abc import Mapping
from functools import cache
from typing import Any

from sqlalchemy import (
    Column,
    ColumnElement,
    Connection,
    CursorResult,
    Executable,
    Table,
    bindparam,
    select,
)

Values = Mapping[str, object]


def find(connection: Connection, what: Table | Column[Any], **which: object) -> CursorResult[Any]:
    return connection.execute(_select(what, *which), _bound(which))


def insert(connection: Connection, table: Table, **values: object) -> None:
    connection.execute(_insert(table), values)


def update(connection: Connection, table: Table, values: Values, **which: object) -> int:
    """Returns the number of rows that matched."""
    return connection.execute(_update(table, *which), {**values, **_bound(which)}).rowcount


def delete(connection: Connection, table: Table, **which: object) -> None:
    connection.execute(_delete(table, *which), _bound(which))


def _bound(which: Values) -> dict[str, object]:
    return {f"where_{name}": value for name, value in which.items()}


def _matching(table: Table, names: tuple[str, ...]) -> list[ColumnElement[bool]]:
    return [table.c[name] == bindparam(f"where_{name}") for name in names]


@cache
def _select(what: Table | Column[Any], *names: str) -> Executable:
    return select(what).where(*_matching(what if isinstance(what, Table) else what.table, names))


@cache
def _insert(table: Table) -> Executable:
    return table.insert()


@cache
def _update(table: Table, *names: str) -> Executable:
    return table.update().where(*_matching(table, names))


@cache
def _delete(table: Table, *names: str) -> Executable:
    return table.delete().where(*_matching(table, names))
