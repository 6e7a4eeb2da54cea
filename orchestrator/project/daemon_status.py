"""The daemon as other processes see it: whether it runs, who it is, and how to wake it."""

import os
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from orchestrator import clock
from orchestrator.domain.errors import Refused
from orchestrator.domain.model import Model
from orchestrator.workspace.files import locked, notify_fifo, write_atomically


class DaemonInfo(Model):
    pid: int
    host: str
    since: float
    base: str | None = None
    """From the config that it is using."""
    has_forge: bool = False
    config_problem: str | None = None
    forge_problem: str | None = None
    console: str | None = None
    """Its address."""


class DaemonStatus:
    serves = "this repository"

    def __init__(self, state: Path) -> None:
        self._lock, self._wake_fifo, self._info_file = (state / f"daemon.{name}" for name in ("lock", "wake", "json"))

    def wake(self) -> None:
        notify_fifo(self._wake_fifo)

    def request_poll(self) -> None:
        """After a webhook: wake whichever process polls the forge."""
        self.wake()

    def find(self) -> DaemonInfo | None:
        return self.local()

    def local(self) -> DaemonInfo | None:
        """The one that serves from this clone."""
        try:
            os.close(os.open(self._wake_fifo, os.O_WRONLY | os.O_NONBLOCK))
        except OSError:  # Nobody is listening.
            return None
        return DaemonInfo.model_validate_json(self._info_file.read_bytes())

    @contextmanager
    def acquire(self, open_console: Callable[[], str | None] = lambda: None) -> Iterator[int]:
        """Be this store's one daemon. Yields a descriptor that becomes readable on each wake.

        The console is opened first, so whoever finds the daemon finds its address too.
        """
        with ExitStack() as stack:
            try:
                stack.enter_context(locked(self._lock, wait=False))
            except BlockingIOError:
                other = self.local()
                who = f"pid {other.pid} on {other.host}, since {time.ctime(other.since)}" if other else "just starting"
                raise Refused("daemon_running", f"A daemon already serves {self.serves}: {who}.") from None
            self.announce(
                DaemonInfo(pid=os.getpid(), host=socket.gethostname(), since=clock.now(), console=open_console())
            )
            with suppress(FileExistsError):
                os.mkfifo(self._wake_fifo)
            descriptor = os.open(self._wake_fifo, os.O_RDWR | os.O_NONBLOCK)
            stack.callback(os.close, descriptor)
            yield descriptor

    def announce(self, daemon: DaemonInfo) -> None:
        write_atomically(self._info_file, daemon.model_dump_json())
