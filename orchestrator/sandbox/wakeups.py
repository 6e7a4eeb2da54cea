"""Waits for a runner's output or exit, with no thread and no polling. The other end is `runner/notifier.py`.

It is a Unix socket and not a FIFO for two reasons: each follower needs a stream of its own, and on macOS an event
loop is not told when a FIFO's last writer closes it.
"""

import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from orchestrator.unix_sockets import short_address

SOCKET_NAME = "wakeups"
_MAX_RETRY_SECONDS = 0.5
_FIRST_RETRY_SECONDS = 0.001


@contextmanager
def listening(folder: Path) -> Iterator[socket.socket]:
    """The socket for a new runner to inherit."""
    with socket.socket(socket.AF_UNIX) as listener:
        (folder / SOCKET_NAME).unlink(missing_ok=True)
        with short_address(folder, SOCKET_NAME) as address:
            listener.bind(address)
        listener.listen()
        yield listener


class Wakeups:
    """One connection to a runner, for one task at a time. It is opened on first use."""

    def __init__(self, folder: Path, *, on_output: bool) -> None:
        self._folder, self._on_output = folder, on_output
        self._connection: socket.socket | None = None
        self._retry_seconds = _FIRST_RETRY_SECONDS

    async def wait(self) -> None:
        """Returns when something may have changed. The caller checks what, and waits again if nothing has."""
        import anyio  # Most commands wait for nothing, and need not load it.

        try:
            connection = self._connection = self._connection or self._connect()
        except (FileNotFoundError, ConnectionError, BlockingIOError):
            # Poll instead. The runner is of an earlier release and has no socket; or it is exiting, and the kernel has
            # closed its socket just before its lock; or its backlog is full. A runner lives in real time, so this
            # does not use the clock that tests can stop.
            await anyio.sleep(self._retry_seconds)
            self._retry_seconds = min(2 * self._retry_seconds, _MAX_RETRY_SECONDS)
            return
        await anyio.wait_readable(connection)
        with suppress(ConnectionError):
            if connection.recv(1 << 16):
                return
        self.close()

    def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    def _connect(self) -> socket.socket:
        with socket.socket(socket.AF_UNIX) as connection, short_address(self._folder, SOCKET_NAME) as address:
            connection.setblocking(False)
            connection.connect(address)
            if self._on_output:
                connection.send(b".")
            return connection.dup()
