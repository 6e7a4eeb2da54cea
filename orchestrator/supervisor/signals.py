"""Starts the event loop, and passes it what other processes ask of a supervisor: to stop, or to look again."""

import os
import signal
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TypeVar

import anyio
from anyio import to_thread
from anyio.abc import TaskStatus

from orchestrator.domain.errors import FlowError
from orchestrator.threads import SUPERVISOR_THREADS

T = TypeVar("T")


def run_with_signals(main: Callable[[], Awaitable[T]], on_signal: Callable[[signal.Signals], None]) -> T:
    async def listen(*, task_status: TaskStatus[None]) -> None:
        hangup = [] if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN else [signal.SIGHUP]  # Not under nohup.
        with anyio.open_signal_receiver(signal.SIGINT, signal.SIGTERM, *hangup) as signals:
            task_status.started()
            async for number in signals:
                on_signal(number)

    async def both() -> T:
        to_thread.current_default_thread_limiter().total_tokens = SUPERVISOR_THREADS
        async with anyio.create_task_group() as group:
            await group.start(listen)
            result = await main()
            group.cancel_scope.cancel()
        return result

    try:
        return anyio.run(both)
    except ExceptionGroup as group:
        if isinstance(
            error := first_error(group), FlowError | OSError
        ):  # The command line reports these by their messages.
            raise error from None
        raise


def first_error(error: BaseException) -> BaseException:
    while isinstance(error, ExceptionGroup):
        error = error.exceptions[0]
    return error


async def wake_on_commands(fifo: int, wake: Callable[[], None]) -> None:
    """Until it is cancelled. Other processes write to the FIFO when they have changed something."""
    while True:
        await anyio.wait_readable(fifo)
        with suppress(BlockingIOError):
            os.read(fifo, 65536)
        wake()
