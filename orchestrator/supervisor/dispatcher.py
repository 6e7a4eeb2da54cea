"""The in-process dispatcher: runs a scheduler's steps on threads, and sleeps until something happens."""

import math
import signal
from collections.abc import Awaitable, Callable, Iterable
from typing import TypeVar

import anyio
import structlog
from anyio import to_thread
from anyio.abc import TaskGroup, TaskStatus

from orchestrator import clock
from orchestrator.domain.errors import FlowError
from orchestrator.execution.context import Context, Postponed
from orchestrator.supervisor.postponed import Key
from orchestrator.supervisor.scheduler import Scheduler

log = structlog.get_logger()
T = TypeVar("T")


class Dispatcher:
    def __init__(self, scheduler: Scheduler, *, longest_sleep: float, after_fault: float | None = None) -> None:
        """With `after_fault`, an error is logged and the work tried again that much later. Otherwise it is raised."""
        self.scheduler, self.longest_sleep, self.after_fault = scheduler, longest_sleep, after_fault
        self.stopping = False
        self._detach = True
        self._ended: list[tuple[Context, Postponed | None]] = []
        self._launched: set[Key] = set()
        self._woken = anyio.Event()
        self._stopped = anyio.Event()
        self._threads = anyio.CapacityLimiter(math.inf)

    def leads(self) -> bool:
        """Whether it falls to this process to poll the forge and to send notifications."""
        return True

    def wake(self) -> None:
        self._woken.set()

    def stop(self, *, detach: bool) -> None:
        """Start nothing more. With `detach`, agents run on for the next supervisor; otherwise they are ended."""
        if not self.stopping:
            self.stopping, self._detach = True, detach
        self._stopped.set()
        self.wake()

    async def run(self, tend: Callable[[], float | None], finished: Callable[[], bool]) -> None:
        """`tend` runs before each look, and may ask to be run again by some time."""
        async with anyio.create_task_group() as group:
            try:
                while not self.stopping:
                    self._woken = anyio.Event()
                    due = await self._look(group, tend)
                    if self._is_idle() and due is None and finished():
                        break
                    moments = filter(None, (due, self.scheduler.next_look, clock.now() + self.longest_sleep))
                    with clock.move_on_after(min(moments) - clock.now()):
                        await self._woken.wait()
                await self._wind_down()
            finally:
                for context in self._at_work():
                    context.detach = self._detach
                    context.stop.set()
        self.scheduler.release(keep=set())

    async def _wind_down(self) -> None:
        """Before the steps are told to stop."""

    def _is_idle(self) -> bool:
        return self.scheduler.is_idle

    def _at_work(self) -> Iterable[Context]:
        return self.scheduler.running.values()

    async def _look(self, group: TaskGroup, tend: Callable[[], float | None]) -> float | None:
        while self._ended:
            context, postponed = self._ended.pop()
            self._launched.discard((context.task.id, context.step.key))
            self.scheduler.ended(context, postponed)
        try:
            due = await to_thread.run_sync(tend)
            await to_thread.run_sync(self.scheduler.look)
        except (FlowError, OSError) as error:
            await self._survive(error)
            due = clock.now()
        for key, context in self.scheduler.running.items():
            if key not in self._launched and not self.stopping:
                self._launched.add(key)
                group.start_soon(self._run, context)
        return due

    async def _run(self, context: Context) -> None:
        postponed = None
        try:
            postponed = await to_thread.run_sync(self.scheduler.run, context, limiter=self._threads)
        except (FlowError, OSError) as error:
            await self._survive(error)
        self._ended.append((context, postponed))
        self.wake()

    async def _survive(self, error: Exception) -> None:
        if self.after_fault is None:
            raise error
        log.error("cannot go on for now; nothing is lost", error=str(error), retry_in=self.after_fault)
        with clock.move_on_after(self.after_fault):
            await self._stopped.wait()


def run_with_signals(main: Callable[[], Awaitable[T]], on_signal: Callable[[signal.Signals], None]) -> T:
    async def listen(*, task_status: TaskStatus[None]) -> None:
        under_nohup = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
        with anyio.open_signal_receiver(
            signal.SIGINT, signal.SIGTERM, *[] if under_nohup else [signal.SIGHUP]
        ) as signals:
            task_status.started()
            async for number in signals:
                on_signal(number)

    async def both() -> T:
        async with anyio.create_task_group() as group:
            await group.start(listen)
            result = await main()
            group.cancel_scope.cancel()
        return result

    try:
        return anyio.run(both)
    except ExceptionGroup as group:
        error: BaseException = group
        while isinstance(error, ExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, FlowError | OSError):
            raise error from None
        raise
