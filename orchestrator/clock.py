"""The one source of time. Tests replace it with a clock that they move by hand.

ruff keeps other code, except the detached runner, from reading the system's clock.
"""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from datetime import datetime
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from anyio import CancelScope


class Clock:
    """The system's clock."""

    def now(self) -> float:
        return time.time()

    def monotonic(self) -> float:
        return time.monotonic()

    def block(self, seconds: float) -> None:
        time.sleep(max(seconds, 0))

    def move_on_after(self, seconds: float) -> AbstractContextManager[CancelScope]:
        import anyio  # Most commands wait for nothing, and need not load it.

        return anyio.move_on_after(seconds)


_current = Clock()


@contextmanager
def using(replacement: Clock) -> Iterator[None]:
    global _current
    previous, _current = _current, replacement
    try:
        yield
    finally:
        _current = previous


def now() -> float:
    """Seconds since the epoch."""
    return _current.now()


def real_now() -> float:
    """The system's time, whatever a test's clock says: to compare with a file's, or to wait for another process."""
    return time.time()


def local_now() -> datetime:
    return datetime.fromtimestamp(now())


def monotonic() -> float:
    return _current.monotonic()


def block(seconds: float) -> None:
    """Sleep, outside the event loop."""
    _current.block(seconds)


def move_on_after(seconds: float) -> AbstractContextManager[CancelScope]:
    """A cancel scope that ends, with no error, once this much time has passed."""
    return _current.move_on_after(seconds)


async def sleep(seconds: float) -> None:
    import anyio

    with move_on_after(seconds):
        await anyio.sleep_forever()
