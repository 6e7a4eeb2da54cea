"""Transactions, the same on SQLite and PostgreSQL: any number may read, and one writes at a time."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from functools import partial
from pathlib import Path

from sqlalchemy import Connection, Engine, inspect, text
from sqlalchemy.exc import DBAPIError, IntegrityError

from orchestrator import clock
from orchestrator.domain.errors import StoreError
from orchestrator.store import rows
from orchestrator.store.query import Query
from orchestrator.store.revision import REVISION, REVISION_QUERY
from orchestrator.store.tables import metadata

Fence = Callable[[Connection], None]
_FENCE: ContextVar[Fence | None] = ContextVar("fence", default=None)


@contextmanager
def fenced(fence: Fence | None) -> Iterator[None]:
    """Run this check at the start of every write in the block. It raises if the writer has lost its lease."""
    token = _FENCE.set(fence)
    try:
        yield
    finally:
        _FENCE.reset(token)


class Database(ABC):
    name: str
    """For messages. It holds no password."""
    _engine: Engine
    _DAEMON_WAIT_SECONDS = 5.0
    """How long a migration waits for a daemon to exit, or to turn out to be a new one that migrates by itself."""

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        with self._transaction() as connection:
            self._begin_reading(connection)
            yield connection

    @contextmanager
    def querying(self) -> Iterator[Query]:
        with self.reading() as connection:
            yield partial(rows.query, connection)

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """Takes the write lock at once, so what it reads cannot change before it commits."""
        with self._transaction() as connection:
            self._begin_writing(connection)
            if fence := _FENCE.get():
                fence(connection)
            yield connection

    def close(self) -> None:
        self._engine.dispose()

    @abstractmethod
    def _begin_reading(self, connection: Connection) -> None: ...

    @abstractmethod
    def _begin_writing(self, connection: Connection) -> None: ...

    @abstractmethod
    def _other_daemon(self) -> str | None:
        """Names a daemon or worker in another process that is using this store, if there is one."""

    def _store_error(self, error: BaseException | None) -> StoreError:
        return StoreError.unusable(self.name, error)

    def _connected(self) -> AbstractContextManager[Connection]:
        """It commits at the end of the block, unless that raises."""
        return self._engine.begin()

    @contextmanager
    def _transaction(self) -> Iterator[Connection]:
        driver = self._engine.dialect.loaded_dbapi
        try:
            with self._connected() as connection:
                yield connection
        except (IntegrityError, driver.IntegrityError):
            raise
        except (DBAPIError, driver.Error) as error:
            raise self._store_error(error.orig if isinstance(error, DBAPIError) else error) from None

    def _is_current(self) -> bool:
        with self.reading() as connection:
            return _revision(connection) == REVISION

    def _require_no_older_daemon(self) -> None:
        """It could not read a migrated store, and would stall while still looking alive."""
        deadline = clock.real_now() + self._DAEMON_WAIT_SECONDS
        while self._is_outdated() and (daemon := self._other_daemon()):
            if clock.real_now() > deadline:
                raise StoreError(
                    "older_daemon",
                    f"The store {self.name} needs an upgrade, but an earlier agent-flow is using it: {daemon}. "
                    "Stop that with SIGTERM, which leaves its agents running, and try again.",
                )
            time.sleep(0.1)

    def _is_outdated(self) -> bool:
        with self.reading() as connection:
            return (_revision(connection) or REVISION) < REVISION

    def _upgrade(self) -> None:
        self._require_no_older_daemon()
        with self.writing() as connection:
            revision = _revision(connection)
            if revision is None:
                self._create(connection)
            elif revision != REVISION:
                self._migrate(connection)

    def _create(self, connection: Connection) -> None:
        if taken := sorted(metadata.tables.keys() & inspect(connection).get_table_names()):
            problem = f"The store {self.name} has a table {taken[0]} that is not agent-flow's. Give it an empty one."
            raise StoreError("store_failed", problem)
        metadata.create_all(connection, checkfirst=False)
        connection.execute(text("CREATE TABLE alembic_version (version_num VARCHAR(32) NOT NULL PRIMARY KEY)"))
        connection.execute(text("INSERT INTO alembic_version VALUES (:revision)"), {"revision": REVISION})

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
            problem = f"The store {self.name} was written by a newer agent-flow. Upgrade to open it."
            raise StoreError("store_too_new", problem) from None


def _revision(connection: Connection) -> str | None:
    if not inspect(connection).has_table("alembic_version"):
        return None
    return connection.execute(text(REVISION_QUERY)).scalar()
