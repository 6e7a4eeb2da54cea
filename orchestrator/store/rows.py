"""Plain SQL, straight on the database's driver, for the statements that every step runs.

Each would take SQLAlchemy ten times as long to prepare as the database takes to run it. Values come back as the driver
gives them, so a boolean from SQLite is a number.
"""

import re
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

from sqlalchemy import Column, Connection, Table
from sqlalchemy.engine.interfaces import DBAPICursor

Values = Mapping[str, object]


def query(connection: Connection, sql: str, values: Values) -> Sequence[Sequence[Any]]:
    """The statement's values are written as `:name`."""
    return _execute(connection, sql, values).fetchall()


def find(connection: Connection, *columns: Column[Any], **which: object) -> Sequence[Sequence[Any]]:
    """These columns of the rows that have the given values."""
    names = ", ".join(f'"{column.name}"' for column in columns)
    return query(connection, f"SELECT {names} FROM {columns[0].table.name}{_where(*which)}", which)


def value(connection: Connection, column: Column[Any], **which: object) -> Any:
    """That of the one row which has the given values, or None."""
    return next((found for (found,) in find(connection, column, **which)), None)


def insert(connection: Connection, table: Table, **values: object) -> None:
    names, places = ", ".join(f'"{name}"' for name in values), ", ".join(f":{name}" for name in values)
    _execute(connection, f"INSERT INTO {table.name} ({names}) VALUES ({places})", values)


def update(connection: Connection, table: Table, values: Values, **which: object) -> int:
    """Returns the number of rows that matched."""
    changes = ", ".join(f'"{name}" = :new_{name}' for name in values)
    new = {f"new_{name}": each for name, each in values.items()}
    return _execute(connection, f"UPDATE {table.name} SET {changes}{_where(*which)}", new | which).rowcount


def delete(connection: Connection, table: Table, **which: object) -> None:
    _execute(connection, f"DELETE FROM {table.name}{_where(*which)}", which)


def _where(*names: str) -> str:
    return " WHERE " + " AND ".join(f'"{name}" = :{name}' for name in names) if names else ""


def _execute(connection: Connection, sql: str, values: Values) -> DBAPICursor:
    cursor = connection.connection.cursor()
    cursor.execute(sql if connection.dialect.name == "sqlite" else _for_psycopg(sql), values)
    return cursor


@cache
def _for_psycopg(sql: str) -> str:
    return re.sub(r":(\w+)", r"%(\1)s", sql.replace("%", "%%"))
