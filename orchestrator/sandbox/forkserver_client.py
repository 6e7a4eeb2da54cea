"""The supervisor's side of the fork server, the process that forks its runners.

One fork server serves every repository of a process: each request brings all that its runner needs.
"""

import atexit
import socket
import subprocess
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from orchestrator.system import uses_linux

_ROOT = str(Path(__file__).parents[2])
_PROGRAM = f"import sys; sys.path.append({_ROOT!r}); from orchestrator.sandbox.runner.forkserver import main; main()"
_ALONE = f"import sys; sys.path.append({_ROOT!r}); from orchestrator.sandbox.runner.forkserver import alone; alone()"
_TRIES = 3
_started_alone: list[subprocess.Popen[bytes]] = []


class Forkserver:
    """Starts the server when it is needed. An idle one exits by itself, and is reaped at the next use or at exit."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._server: tuple[socket.socket, subprocess.Popen[bytes]] | None = None
        self._last_error = b""
        self._modules: set[str] = set()
        atexit.register(self._close)

    def warm(self) -> None:
        """Start the server now, so that it loads while the caller prepares a run."""
        if uses_linux():
            with self._lock:
                self._connection()

    def spawn(self, request: bytes, descriptors: Sequence[int], handle: str | None = None) -> None:
        """Fork a runner that inherits the descriptors.

        A runner acknowledges before it does anything else. With no acknowledgement, as when the server was just
        exiting, nothing has been started and it is safe to ask again.
        """
        if not uses_linux():
            _spawn_alone(request, descriptors)
            return
        self._preload(handle)
        for _ in range(_TRIES):
            ours, theirs = socket.socketpair()
            with ours, suppress(ConnectionError):
                with theirs:
                    self._send([theirs.fileno(), *descriptors])
                ours.sendall(request + b"\n")
                if ours.recv(1):
                    return
        with self._lock:
            self._close()
        raise _no_runner(self._last_error)

    def _preload(self, handle: str | None) -> None:
        """Have each server that starts from now on load this sandbox handle's module, so that its runners need not."""
        with self._lock:
            self._modules |= {handle.partition(":")[0]} if handle else set()

    def _send(self, descriptors: Sequence[int]) -> None:
        with self._lock:
            try:
                socket.send_fds(self._connection(), [b"."], descriptors)
            except ConnectionError:
                self._close()
                raise

    def _connection(self) -> socket.socket:
        if self._server is None or self._server[1].poll() is not None:
            self._close()
            ours, theirs = socket.socketpair()
            with theirs:
                process = _start_python(_PROGRAM, [str(theirs.fileno()), *self._modules], [theirs.fileno()])
            self._server = ours, process
        return self._server[0]

    def _close(self) -> None:
        if self._server:
            (connection, process), self._server = self._server, None
            connection.close()
            with suppress(subprocess.TimeoutExpired):
                self._last_error = process.communicate(timeout=1)[1]


def _spawn_alone(request: bytes, descriptors: Sequence[int]) -> None:
    """Start a runner with no fork server. Those that have exited since the last call are reaped."""
    for earlier in list(_started_alone):
        if earlier.poll() is not None:
            with suppress(ValueError):  # Another thread was first.
                _started_alone.remove(earlier)
    ours, theirs = socket.socketpair()
    with theirs:
        inherited = (theirs.fileno(), *descriptors)
        process = _start_python(_ALONE, list(map(str, inherited)), inherited)
    with ours, suppress(ConnectionError):
        ours.sendall(request + b"\n")
        if ours.recv(1):
            assert process.stderr
            process.stderr.close()
            _started_alone.append(process)
            return
    raise _no_runner(process.communicate()[1])


def _start_python(program: str, arguments: Sequence[str], descriptors: Sequence[int]) -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        [sys.executable, "-I", "-S", f"-Xutf8={sys.flags.utf8_mode}", "-c", program, *arguments],
        cwd="/",
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        pass_fds=descriptors,
        start_new_session=True,
    )


def _no_runner(errors: bytes) -> OSError:
    reason = errors.decode(errors="replace").strip().rpartition("\n")[2]
    return OSError(f"no runner could be started with {sys.executable}. {reason}".strip())


forkserver = Forkserver()
