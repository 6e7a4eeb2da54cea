"""The supervisor's side of the nursery, the process that forks its runners."""

import atexit
import socket
import subprocess
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

_ROOT = str(Path(__file__).parents[2])
_NURSERY = f"import sys; sys.path.append({_ROOT!r}); from orchestrator.sandbox.runner.forkserver import main; main()"
_TRIES = 3


class Forkserver:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._open: tuple[socket.socket, threading.Thread] | None = None
        self._last_words = ""
        atexit.register(self._close)

    def warm(self) -> None:
        """Have it load while the caller prepares a run."""
        with self._lock:
            self._requests()

    def spawn(self, orders: bytes, log: int, stop: int, locks: Sequence[int]) -> socket.socket:
        """Returns a line that closes when the runner ends.

        A runner answers before it does anything. If none has, as when the nursery was ending, we may ask again.
        """
        for _ in range(_TRIES):
            ours, theirs = socket.socketpair()
            with ours, suppress(ConnectionError):
                with theirs:
                    self._request([theirs.fileno(), log, stop, *locks])
                ours.sendall(orders + b"\n")
                if ours.recv(1):
                    return socket.socket(fileno=ours.detach())
        with self._lock:
            self._close()
        raise OSError(f"no runner could be started with {sys.executable}. {self._last_words}".strip())

    def _request(self, descriptors: Sequence[int]) -> None:
        with self._lock:
            try:
                socket.send_fds(self._requests(), [b"."], descriptors)
            except ConnectionError:
                self._close()
                raise

    def _requests(self) -> socket.socket:
        if self._open is None or not self._open[1].is_alive():
            self._close()
            ours, theirs = socket.socketpair()
            with theirs:
                process = subprocess.Popen(
                    [sys.executable, "-I", "-S", "-c", _NURSERY, str(theirs.fileno())],
                    cwd="/",
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.PIPE,
                    pass_fds=(theirs.fileno(),),
                    start_new_session=True,
                )
            self._open = ours, threading.Thread(target=self._reap, args=(process,), name="nursery", daemon=True)
            self._open[1].start()
        return self._open[0]

    def _reap(self, process: "subprocess.Popen[bytes]") -> None:
        self._last_words = process.communicate()[1].decode(errors="replace").strip().rpartition("\n")[2]

    def _close(self) -> None:
        if self._open:
            (requests, reaper), self._open = self._open, None
            requests.close()
            reaper.join(1)


forkserver = Forkserver()
