"""Runs uvicorn as one task of the daemon's."""

import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import anyio
import uvicorn
from starlette.types import ASGIApp

_GRACE_SECONDS = 3


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, closing: anyio.Event) -> None:
        super().__init__(config)
        self.closing = closing

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Leave signals to the daemon."""
        yield

    async def main_loop(self) -> None:
        """Replaces uvicorn's loop, which wakes ten times a second."""
        await self.closing.wait()


async def serve(application: Callable[[anyio.Event], ASGIApp], listener: socket.socket) -> None:
    """Once cancelled, it still answers the requests that it has begun."""
    closing = anyio.Event()
    config = uvicorn.Config(
        application(closing),
        http="h11",
        ws="none",
        lifespan="off",
        log_config=None,
        log_level="error",
        access_log=False,
        proxy_headers=False,
        timeout_graceful_shutdown=_GRACE_SECONDS,
    )

    async def run() -> None:
        with anyio.CancelScope(shield=True):
            await _Server(config, closing).serve([listener])

    async with anyio.create_task_group() as group:
        group.start_soon(run)
        try:
            await anyio.sleep_forever()
        finally:
            closing.set()
