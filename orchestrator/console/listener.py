"""Opens the console's port in the daemon. The web server is not loaded until somebody connects."""

import socket
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module

import anyio
import structlog
from anyio import to_thread

from orchestrator.project.project import Project

log = structlog.get_logger()
_LOOPBACK = "127.0.0.1"
_SPARE_PORTS = 20
_LAST_PORT = 65535


def listen(port: int) -> socket.socket:
    listener = socket.create_server((_LOOPBACK, port))
    # Asyncio does this only for sockets of its own making. Without it, a reply can wait 40 ms for an ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    return listener


class ConsoleListener:
    def __init__(self, project: Project, announce: Callable[[str], None]) -> None:
        self.project, self.announce = project, announce
        self._listener: socket.socket | None = None
        self._url = ""

    def open(self) -> str | None:
        """Returns the URL. Another repository's daemon may have the port, so try the next ones, and then any."""
        config = self.project.config().console
        if not config.enabled:
            return None
        for port in (*range(config.port, min(config.port + _SPARE_PORTS, _LAST_PORT) + 1), 0):
            with suppress(OSError):
                self._listener = listen(port)
                break
        if self._listener is None:
            log.error("going on without a console, since no port can be opened", address=_LOOPBACK)
            return None
        taken = self._listener.getsockname()[1]
        if config.port not in (0, taken):
            log.warning("console.port is not free; using another", wanted=config.port, port=taken)
        self._url = f"http://{_LOOPBACK}:{taken}"
        return self._url

    async def serve(self) -> None:
        if self._listener is None:
            return
        with self._listener:
            log.info("console open", url=self._url)
            with suppress(OSError):  # Nobody need be reading stdout.
                self.announce(self._url)
            await anyio.wait_readable(self._listener)
            server = await to_thread.run_sync(import_module, "orchestrator.console.server")
            await server.serve(self.project, self._listener)
