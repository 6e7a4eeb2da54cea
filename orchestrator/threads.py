"""The bounded pools of threads on which coroutines call git, the store and the network.

A pool's call is never abandoned: a cancellation waits for it, and takes effect at the next `await`. The caller's
context variables, such as a store's fence, go with it. A call must not wait for a lock that a coroutine holds across an
`await`, since that coroutine may need the very thread. Use `execution/locks.py` for those.
"""

import asyncio
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import partial
from typing import ParamSpec, TypeVar

import anyio
from anyio import to_thread
from anyio.lowlevel import RunVar

P = ParamSpec("P")
T = TypeVar("T")


class Pool:
    def __init__(self, name: str, size: int) -> None:
        self._size = size
        self._limiter = RunVar[anyio.CapacityLimiter](name)

    async def run(self, call: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        limiter: anyio.CapacityLimiter | None
        if (own := _OWN_LIMITERS.get()) is not None:
            limiter = own[self] = own.get(self) or anyio.CapacityLimiter(self._size)
        elif (limiter := self._limiter.get(None)) is None:
            self._limiter.set(limiter := anyio.CapacityLimiter(self._size))
        return await to_thread.run_sync(partial(call, *args, **kwargs), limiter=limiter)


_OWN_LIMITERS: ContextVar[dict[Pool, anyio.CapacityLimiter] | None] = ContextVar("own_limiters", default=None)


@contextmanager
def own_pools() -> Iterator[None]:
    """Gives the block pools of its own, so that one repository's slow calls keep no other repository waiting."""
    token = _OWN_LIMITERS.set({})
    try:
        yield
    finally:
        _OWN_LIMITERS.reset(token)


LOCAL = Pool("local", 6)
"""For a step's git commands, files and store."""
NETWORK = Pool("network", 4)
"""For a step's calls to a forge or a remote. One that hangs then keeps no local work waiting."""
SUPERVISOR_THREADS = 5
"""The size of anyio's own pool, which is left to the scheduler and the like."""

blocking = LOCAL.run


async def abandonable(call: Callable[[], T]) -> T:
    """For a call that may hang and can be repeated. Neither a cancellation nor the end of the process waits for it.

    The process would wait for one of anyio's threads, even an abandoned one.
    """
    future = Future[T]()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(call())
        except Exception as error:  # noqa: BLE001
            future.set_exception(error)

    threading.Thread(target=copy_context().run, args=(run,), daemon=True).start()
    return await asyncio.wrap_future(future)


@contextmanager
def shielded() -> Iterator[None]:
    """A scope for work that must be finished even if the step is cancelled meanwhile."""
    with anyio.CancelScope(shield=True):
        yield
