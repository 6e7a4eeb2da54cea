"""Opens the SQLite file, and brings its schema up to date."""

import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import URL, Connection, create_engine, event, inspect, text
from sqlalchemy.exc import DatabaseError, IntegrityError

from orchestrator.domain.errors import SetupError, disk_full
from orchestrator.store.tables import REVISION
from orchestrator.workspace.files import locked

_NEXT_TO_NOTHING = 1024 * 1024


class StoreError(SetupError):
    """The store cannot be read or written, so nothing can be recorded."""


class Database:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._engine = create_engine(
            URL.create("sqlite", database=str(path)), connect_args={"timeout": 60}, max_overflow=-1
        )
        event.listen(self._engine, "connect", _configure)
        # SQLite does not wait its turn while a new file is being switched to WAL.
        with locked(path.with_suffix(".lock")), self.reading() as connection:
            current = _revision(connection) == REVISION
        if not current:
            with self.writing() as connection:
                self._migrate(connection)

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        with self._transaction("BEGIN") as connection:
            yield connection

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """Takes the write lock at once, so what it reads cannot change before it commits."""
        with self._transaction("BEGIN IMMEDIATE") as connection:
            yield connection

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[Connection]:
        try:
            with self._engine.begin() as connection:
                connection.exec_driver_sql(begin)
                yield connection
        except IntegrityError:
            raise
        except DatabaseError as error:
            # SQLite often reports a full disk as a mere I/O error.
            if shutil.disk_usage(self.path.parent).free < _NEXT_TO_NOTHING:
                raise StoreError("disk_full", disk_full(self.path.parent)) from None
            raise StoreError("store_failed", f"The store {self.path} cannot be used: {error.orig}.") from None

    def _migrate(self, connection: Connection) -> None:
        # Importing Alembic takes half a second, so it waits until the schema is behind.
        from alembic import command
        from alembic.config import Config
        from alembic.util import CommandError

        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
        try:
            command.upgrade(config, "head")
        except CommandError:
            problem = f"The store {self.path} was written by a newer agent-flow. Upgrade to open it."
            raise StoreError("store_too_new", problem) from None

    def close(self) -> None:
        self._engine.dispose()


def _configure(connection: sqlite3.Connection, record: object) -> None:
    connection.isolation_level = None
    connection.execute("PRAGMA journal_mode = WAL")
    connection.execute("PRAGMA foreign_keys = ON")
    # In KiB. Each connection would otherwise grow to 2 MiB with the store, of pages that the system caches anyway.
    connection.execute("PRAGMA cache_size = -256")


def _revision(connection: Connection) -> str | None:
    if not inspect(connection).has_table("alembic_version"):
        return None
    return connection.execute(text("SELECT version_num FROM alembic_version")).scalar()
