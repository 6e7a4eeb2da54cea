"""The SQLite file in which repositories meet. It holds no task and no history, so it needs no migrations.

Every agent run and every pass of a scheduler uses it, so it is plain `sqlite3` on one connection for each process.
"""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import lru_cache
from pathlib import Path

from orchestrator import clock
from orchestrator.domain.errors import StoreError
from orchestrator.logs import log
from orchestrator.workspace.files import locked

_SCHEMA = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS runs (
    repository TEXT, subject TEXT, key TEXT, credential TEXT, started_at REAL, counted_at REAL,
    tokens INTEGER DEFAULT 0, cost_usd REAL DEFAULT 0, is_priced INTEGER DEFAULT 1,
    PRIMARY KEY (repository, subject, key)
);
CREATE INDEX IF NOT EXISTS runs_by_time ON runs (counted_at);
CREATE INDEX IF NOT EXISTS runs_by_credential ON runs (credential, started_at);
CREATE TABLE IF NOT EXISTS pauses (
    credential TEXT, harness TEXT, repository TEXT, pause TEXT, ended_at REAL, PRIMARY KEY (credential, harness)
);
CREATE TABLE IF NOT EXISTS credentials (repository TEXT, harness TEXT, id TEXT, PRIMARY KEY (repository, harness));
CREATE TABLE IF NOT EXISTS slots (folder TEXT PRIMARY KEY, repository TEXT);
CREATE TABLE IF NOT EXISTS waiters (id TEXT PRIMARY KEY, repository TEXT, since REAL, seen_at REAL);
"""
_RECENT_RUNS = """
SELECT ?, subject, key, started_at, counted_at, tokens, cost_usd, is_priced FROM runs WHERE counted_at >= ?
"""
"""Those in a repository's own store."""
_LONGEST_DAY = 25 * 3600
_ADVICE = "If it is damaged, stop agent-flow and delete it. No task is lost, and today's spending is counted again."


class MachineDatabase:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = threading.RLock()
        self._connection: sqlite3.Connection | None = None

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        """The threads of a process take turns."""
        with self._lock:
            try:
                self._connection = self._connection or self._connect()
                yield self._connection
            except sqlite3.Error as error:
                raise StoreError("store_failed", f"{self._path} cannot be used: {error}. {_ADVICE}") from None

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        with self.reading() as connection, connection:
            connection.execute("BEGIN IMMEDIATE")
            yield connection

    def _connect(self) -> sqlite3.Connection:
        self._path.parent.mkdir(mode=0o700, exist_ok=True)
        # SQLite does not wait its turn while a new file is being switched to WAL.
        with locked(self._path.with_suffix(".lock")):
            connection = sqlite3.connect(self._path, timeout=60, isolation_level=None, check_same_thread=False)
            connection.executescript(_SCHEMA)
            if connection.execute("PRAGMA user_version").fetchone() == (0,):
                self._recover_spending(connection)
                connection.execute("PRAGMA user_version = 1")
        return connection

    def _recover_spending(self, connection: sqlite3.Connection) -> None:
        """A new file may replace a lost one, and must not give the day's budget out again."""
        for store in self._path.parent.parent.glob("*/store.sqlite"):
            try:
                with closing(sqlite3.connect(f"{store.as_uri()}?mode=rw", uri=True)) as source:
                    runs = source.execute(_RECENT_RUNS, (store.parent.name, clock.now() - _LONGEST_DAY)).fetchall()
            except sqlite3.Error as error:
                if "no such table" not in str(error):  # That store is just being made.
                    log.warning("this store's spending today is not counted", store=str(store), error=str(error))
            else:
                connection.executemany("INSERT OR IGNORE INTO runs VALUES (?, ?, ?, NULL, ?, ?, ?, ?, ?)", runs)


@lru_cache(maxsize=1)
def open_database(path: Path) -> MachineDatabase:
    return MachineDatabase(path)
