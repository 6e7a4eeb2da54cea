"""A fleet's logs, which every host must be able to read: each task's log, and its programs' raw output."""

import zlib
from collections.abc import Iterator, Mapping, Sequence

from sqlalchemy import Connection, func, select

from orchestrator.domain.subjects import subject_key
from orchestrator.store.database import Database
from orchestrator.store.keys import rows_of
from orchestrator.store.tables import journal, outputs, subjects


class Logs:
    def __init__(self, database: Database) -> None:
        self.database = database

    def append(self, task_id: int, entries: Sequence[str]) -> None:
        with self.database.writing() as connection:
            append(connection, task_id, entries)

    def length(self, task_id: int) -> int:
        with self.database.reading() as connection:
            return _length(connection, task_id)

    def after(self, task_id: int, number: int) -> list[tuple[int, str]]:
        query = select(journal.c.number, journal.c.entry).where(rows_of(journal, task_id), journal.c.number > number)
        with self.database.reading() as connection:
            return [(row.number, row.entry) for row in connection.execute(query.order_by(journal.c.number))]

    def put_outputs(self, task_id: int, files: Mapping[str, bytes]) -> None:
        if files:
            with self.database.writing() as connection:
                put_outputs(connection, task_id, files)

    def outputs(self, task_id: int) -> Iterator[tuple[str, bytes]]:
        query = select(outputs.c.name, outputs.c.content).where(rows_of(outputs, task_id))
        with self.database.reading() as connection:
            rows = connection.execute(query).all()
        return ((row.name, zlib.decompress(row.content)) for row in rows)

    def expire(self, closed_before: float) -> list[int]:
        """Returns the tasks that lost theirs."""
        ended = (
            subjects.c.status.in_(("done", "cancelled")),
            ~subjects.c.has_work,
            subjects.c.updated_at < closed_before,
        )
        old = select(subjects.c.key).where(*ended)
        with self.database.writing() as connection:
            having = select(subjects.c.number).where(*ended, subjects.c.key.in_(select(journal.c.subject)))
            numbers = list(connection.scalars(having))
            for table in (journal, outputs):
                connection.execute(table.delete().where(table.c.subject.in_(old)))
        return numbers


def append(connection: Connection, task_id: int, entries: Sequence[str]) -> None:
    numbered = enumerate(entries, _length(connection, task_id) + 1)
    if rows := [{"subject": subject_key(task_id), "number": number, "entry": entry} for number, entry in numbered]:
        connection.execute(journal.insert(), rows)


def put_outputs(connection: Connection, task_id: int, files: Mapping[str, bytes]) -> None:
    connection.execute(outputs.delete().where(rows_of(outputs, task_id), outputs.c.name.in_(files)))
    for name, content in files.items():
        connection.execute(
            outputs.insert().values(subject=subject_key(task_id), name=name, content=zlib.compress(content))
        )


def _length(connection: Connection, task_id: int) -> int:
    return connection.scalar(select(func.max(journal.c.number)).where(rows_of(journal, task_id))) or 0
