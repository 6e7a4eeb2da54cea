"""The one source of time. Tests replace it with a clock that they move by hand.

Only code that compares with a file's timestamp, and the detached runner, read the system's clock themselves.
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


def local_now() -> datetime:
    return datetime.fromtimestamp(now())


def monotonic() -> float:
    return _current.monotonic()


def move_on_after(seconds: float) -> AbstractContextManager[CancelScope]:
    """A cancel scope that ends, with no error, once this much time has passed."""
    return _current.move_on_after(seconds)


async def sleep(seconds: float) -> None:
    import anyio

    with move_on_after(seconds):
        await anyio.sleep_forever()
