"""The store of a fleet: a PostgreSQL database. Only this module and the fleet's engine need the `fleet` extra."""

import threading
import zlib
from collections.abc import AsyncIterator, Iterator
from contextlib import ExitStack, contextmanager, suppress

import psycopg
from psycopg.conninfo import conninfo_to_dict, make_conninfo
from sqlalchemy import Connection, create_engine, func, inspect, select

from orchestrator.domain.errors import StoreError
from orchestrator.fleet.workers import NOW
from orchestrator.store.database import Database
from orchestrator.store.tables import workers

_CHANNEL = "agent_flow"
_WRITING = 0x6167_666C_0000_0000
_LONGEST_WRITE_SECONDS = 10
_SILENT_SECONDS = 8
"""A worker that runs reports at least every 5 seconds."""
# Without these, a connection over a link that is cut would hang for a quarter of an hour.
_TIMEOUTS: dict[str, str | int | None] = {
    "connect_timeout": 5,
    "tcp_user_timeout": 10_000,
    "keepalives_idle": 10,
    "keepalives_interval": 2,
    "application_name": "agent-flow",
}


class Postgres(Database):
    _DAEMON_WAIT_SECONDS = _SILENT_SECONDS + 1

    def __init__(self, url: str) -> None:
        try:
            given = conninfo_to_dict(url)
        except psycopg.Error:  # Its message would repeat the password.
            advice = "Write postgresql://user@host/database, with any odd character as %XX."
            raise StoreError("invalid_config", f"store.url is not an address that libpq reads. {advice}") from None
        self.conninfo = make_conninfo("", **(_TIMEOUTS | given | {"client_encoding": "utf8"}))
        self.name = f"{given.get('dbname', 'PostgreSQL')} on {given.get('host', 'this machine')}"
        self._engine = create_engine(
            "postgresql+psycopg://",
            creator=lambda: psycopg.connect(self.conninfo),
            pool_pre_ping=True,
            pool_size=3,
            max_overflow=-1,
        )
        self._writer = threading.Lock()
        if not self._is_current():
            self._upgrade()

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """Threads wait their turn here, and not each on a connection of its own."""
        with self._writer, super().writing() as connection:
            yield connection

    @contextmanager
    def holding(self, name: str, seconds: int) -> Iterator[None]:
        """A lock that spans transactions. Whoever keeps it for longer than this loses it, and is not told."""
        with ExitStack() as stack:
            _lock(stack.enter_context(self._transaction()), zlib.crc32(name.encode()), seconds)
            yield
            with suppress(StoreError):
                stack.close()

    def notify(self, payload: str = "") -> None:
        with self._transaction() as connection:
            connection.execute(select(func.pg_notify(_CHANNEL, payload)))

    async def notifications(self) -> AsyncIterator[str]:
        """Until the connection is lost. The first stands for any that were missed before it was made."""
        try:
            async with await psycopg.AsyncConnection.connect(self.conninfo, autocommit=True) as connection:
                await connection.execute(f"LISTEN {_CHANNEL}")
                yield ""
                async for notice in connection.notifies():
                    yield notice.payload
        except psycopg.Error:
            return

    def _other_daemon(self) -> str | None:
        with self.reading() as connection:
            if not inspect(connection).has_table(workers.name):
                return None
            count = connection.scalar(select(func.count()).where(workers.c.seen_at > NOW - _SILENT_SECONDS))
        return f"{count} of the fleet's workers" if count else None

    def _begin_reading(self, connection: Connection) -> None:
        connection.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY")

    def _begin_writing(self, connection: Connection) -> None:
        _lock(connection, _WRITING, _LONGEST_WRITE_SECONDS)


def _lock(connection: Connection, key: int, seconds: int) -> None:
    """The server ends a session that holds it and does nothing, so that a frozen worker cannot stop the rest."""
    # A snapshot from before the lock would miss what its last holder wrote, whatever the server's default.
    connection.exec_driver_sql(
        "SET TRANSACTION ISOLATION LEVEL READ COMMITTED; "
        f"SET LOCAL idle_in_transaction_session_timeout = '{seconds}s'; SELECT pg_advisory_xact_lock({key})",
        execution_options={"no_parameters": True},
    )
