"""Opens the console's port in the daemon. The web server is not loaded until somebody connects."""

from __future__ import annotations

import socket
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING

import anyio
from anyio import to_thread

from orchestrator.config.console import ConsoleConfig
from orchestrator.logs import log
from orchestrator.project.project import Project

if TYPE_CHECKING:
    from starlette.types import ASGIApp

_LOOPBACK = "127.0.0.1"
_SPARE_PORTS = 20
_LAST_PORT = 65535


def listen(port: int) -> socket.socket:
    listener = socket.create_server((_LOOPBACK, port))
    # Asyncio does this only for sockets of its own making. Without it, a reply can wait 40 ms for an ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    return listener


class Listener(ABC):
    def __init__(self, config: Callable[[], ConsoleConfig], announce: Callable[[str], None]) -> None:
        self._config, self._announce = config, announce
        self._listener: socket.socket | None = None
        self.url: str | None = None

    @abstractmethod
    def load(self) -> Callable[[anyio.Event], ASGIApp]:
        """Import the application. It is made with an event that is set when the server closes."""

    def open(self) -> str | None:
        """Returns the URL. Another repository's daemon may have the port, so try the next ones, and then any."""
        config = self.config_at_start = self._config()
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
        self.url = f"http://{_LOOPBACK}:{taken}"
        return self.url

    async def serve(self) -> None:
        if self._listener is None or self.url is None:
            return
        with self._listener:
            log.info("console open", url=self.url)
            with suppress(OSError):  # Nobody need be reading stdout.
                self._announce(self.url)
            await anyio.wait_readable(self._listener)
            server = await to_thread.run_sync(import_module, "orchestrator.console.server")
            await server.serve(await to_thread.run_sync(self.load), self._listener)


class ConsoleListener(Listener):
    """That of a plain `serve`."""

    def __init__(self, project: Project, announce: Callable[[str], None]) -> None:
        super().__init__(lambda: project.config().console, announce)
        self.project = project

    def load(self) -> Callable[[anyio.Event], ASGIApp]:
        from orchestrator.console.app import application

        return partial(application, self.project)
