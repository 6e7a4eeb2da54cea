"""The store of one machine: an SQLite file in WAL mode."""

import json
import os
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import URL, Connection, NullPool, create_engine, event

from orchestrator.domain.errors import StoreError, disk_full
from orchestrator.store.database import Database
from orchestrator.workspace.files import locked, notify_fifo

_NEXT_TO_NOTHING = 1024 * 1024
_MAX_IDLE = 6
"""As many connections as steps have threads."""


class SQLite(Database):
    def __init__(self, path: Path) -> None:
        self.path, self.name = path, str(path)
        url = URL.create("sqlite", database=str(path))
        self._engine = create_engine(url, connect_args={"timeout": 60, "check_same_thread": False}, poolclass=NullPool)
        self._idle: list[Connection] = []
        """Taking one from SQLAlchemy's pool and giving it back would cost more than most transactions do."""
        event.listen(self._engine, "connect", _configure)
        # SQLite does not wait its turn while a new file is being switched to WAL.
        with locked(path.with_suffix(".lock")):
            current = self._is_current()
        if not current:
            self._upgrade()

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()

    @contextmanager
    def _connected(self) -> Iterator[Connection]:
        try:
            connection = self._idle.pop()
        except IndexError:
            connection = self._engine.connect()
        try:
            yield connection
            connection.connection.commit()
        except BaseException:
            connection.close()  # That rolls it back.
            raise
        if len(self._idle) < _MAX_IDLE:
            self._idle.append(connection)
        else:
            connection.close()

    def _begin_reading(self, connection: Connection) -> None:
        connection.connection.cursor().execute("BEGIN")

    def _begin_writing(self, connection: Connection) -> None:
        connection.connection.cursor().execute("BEGIN IMMEDIATE")

    def _other_daemon(self) -> str | None:
        """In every version, a daemon listens on a FIFO beside the store and writes its pid next to that."""
        if not notify_fifo(self.path.with_name("daemon.wake")):
            return None
        pid = json.loads(self.path.with_name("daemon.json").read_bytes())["pid"]
        return None if pid == os.getpid() else f"the daemon with pid {pid}"

    def _store_error(self, error: BaseException | None) -> StoreError:
        # SQLite often reports a full disk as a mere I/O error.
        if shutil.disk_usage(self.path.parent).free < _NEXT_TO_NOTHING:
            return StoreError("disk_full", disk_full(self.path.parent))
        return super()._store_error(error)


def _configure(connection: sqlite3.Connection, record: object) -> None:
    connection.isolation_level = None
    connection.execute("PRAGMA journal_mode = WAL")
    connection.execute("PRAGMA foreign_keys = ON")
    connection.execute("PRAGMA fullfsync = ON")  # On macOS, a plain fsync leaves the data in the drive's cache.
    # In KiB. Each connection would otherwise grow to 2 MiB with the store, of pages that the system caches anyway.
    connection.execute("PRAGMA cache_size = -128")
