"""Waits for a file lock without holding a thread."""

from collections.abc import AsyncIterator, Callable
from contextlib import AbstractContextManager, ExitStack, asynccontextmanager, nullcontext, suppress
from itertools import cycle
from pathlib import Path

import anyio

from orchestrator.workspace.files import locked

_RETRY_SECONDS = 0.1


@asynccontextmanager
async def holding(
    *locks: Path, shared: bool = False, while_waiting: Callable[[], AbstractContextManager[None]] = nullcontext
) -> AsyncIterator[int]:
    """Hold any one of these locks, and yield its descriptor. Waiting in `flock` would take a thread, so it retries."""
    with ExitStack() as stack:
        for lock in cycle(locks):
            with suppress(BlockingIOError):
                descriptor = stack.enter_context(locked(lock, wait=False, shared=shared))
                break
            with while_waiting():
                await anyio.sleep(_RETRY_SECONDS / len(locks))  # Real time, whatever a test's clock says.
        yield descriptor
