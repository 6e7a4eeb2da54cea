"""The supervisor's main loop: tick, start and cancel steps as coroutines, and sleep until something happens."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable

import anyio
from anyio import to_thread
from anyio.abc import TaskGroup

from orchestrator import clock
from orchestrator.domain.errors import FlowError
from orchestrator.execution.context import StepContext
from orchestrator.logs import log
from orchestrator.steps.services import step_context
from orchestrator.supervisor.job import StepKey
from orchestrator.supervisor.placer import LocalPlacer
from orchestrator.supervisor.postponed import Postponement
from orchestrator.supervisor.scheduler import Scheduler

Maintain = Callable[[], float | None]
"""Runs on a thread before each tick. It may return a time by which it must be run again."""


class Dispatcher(ABC):
    def __init__(self, *, longest_sleep: float, retry_after: float | None = None) -> None:
        """With `retry_after`, an error is logged and the work tried again that much later. Otherwise it is raised."""
        self._longest_sleep, self._retry_after = longest_sleep, retry_after
        self.stopping = False
        self.detaches = True
        self._woken = anyio.Event()
        self._stopped = anyio.Event()

    @abstractmethod
    async def tick(self, steps: TaskGroup) -> float | None:
        """Start and cancel what should be. Returns the time by which to tick again, if there is one."""

    @abstractmethod
    def running(self) -> Iterable[StepContext]: ...

    @abstractmethod
    def is_idle(self) -> bool: ...

    async def before_stopping(self) -> None:
        """The loop has ended, and the steps are about to be cancelled."""
        return

    def after_failed_pass(self) -> None:
        """The trouble may last, so let go of whatever others may be waiting for."""
        return

    def leads(self) -> bool:
        """Whether it falls to this process to poll the forge and to send notifications."""
        return True

    def wake(self) -> None:
        self._woken.set()

    def stop(self, *, detach: bool) -> None:
        """Start nothing more. With `detach`, agents run on for the next supervisor; otherwise they are ended."""
        if not self.stopping:
            self.stopping, self.detaches = True, detach
        self._stopped.set()
        self.wake()

    async def run(self, maintain: Maintain, may_end: Callable[[], bool]) -> None:
        """Until it is stopped, or it is idle and `may_end`."""
        async with anyio.create_task_group() as steps:
            while not self.stopping:
                self._woken = anyio.Event()
                try:
                    maintain_by = await to_thread.run_sync(maintain)
                    tick_by = await self.tick(steps)
                except (FlowError, OSError) as error:
                    self.after_failed_pass()
                    await self.wait_after(error)
                    continue
                # A wake-up since this pass began may be for something that `maintain` was too early to see.
                has_nothing_to_do = self.is_idle() and maintain_by is None and not self._woken.is_set()
                if has_nothing_to_do and await to_thread.run_sync(may_end):
                    break
                wake_at = min(filter(None, (maintain_by, tick_by, clock.now() + self._longest_sleep)))
                with clock.move_on_after(wake_at - clock.now()):
                    await self._woken.wait()
            await self.before_stopping()
            for context in self.running():
                if self.detaches:
                    context.detach()
                else:
                    context.stop()

    async def wait_after(self, error: Exception) -> None:
        if self._retry_after is None:
            raise error
        log.error("cannot go on for now; nothing is lost", error=str(error), retry_in=self._retry_after)
        with clock.move_on_after(self._retry_after):
            await self._stopped.wait()


class LocalDispatcher(Dispatcher):
    """Runs a scheduler's steps in this process."""

    def __init__(
        self, scheduler: Scheduler, placer: LocalPlacer, *, longest_sleep: float, retry_after: float | None = None
    ) -> None:
        super().__init__(longest_sleep=longest_sleep, retry_after=retry_after)
        self._scheduler, self._placer = scheduler, placer
        self._contexts: dict[StepKey, StepContext] = {}
        self._ended: dict[StepKey, Postponement | None] = {}
        """They are told to the scheduler between its ticks, which run on a thread."""

    async def run(self, maintain: Maintain, may_end: Callable[[], bool]) -> None:
        try:
            await super().run(maintain, may_end)
        finally:
            if self._scheduler.unattended:  # A command releases its own subject, when it has done with it.
                self._placer.release(self._placer.claimed)

    async def tick(self, steps: TaskGroup) -> float | None:
        scheduler = self._scheduler
        self._report_ended()
        try:
            await to_thread.run_sync(scheduler.tick)
        finally:  # A tick that fails halfway has still made decisions.
            self._carry_out(steps)
        return scheduler.next_tick

    def after_failed_pass(self) -> None:
        self._report_ended()
        self._scheduler.let_go()

    def running(self) -> Iterable[StepContext]:
        return self._contexts.values()

    def is_idle(self) -> bool:
        return self._scheduler.is_idle

    def _report_ended(self) -> None:
        while self._ended:
            key, postponement = self._ended.popitem()
            del self._contexts[key]
            self._scheduler.ended(key, postponement)

    def _carry_out(self, steps: TaskGroup) -> None:
        scheduler = self._scheduler
        for key in scheduler.unwanted & self._contexts.keys():
            self._contexts[key].stop()
        for key, job in scheduler.running.items():
            if key not in self._contexts and not self.stopping:
                context = step_context(scheduler.project, job.subject, job.step, unattended=scheduler.unattended)
                self._contexts[key] = context
                steps.start_soon(self._run_step, key, context)

    async def _run_step(self, key: StepKey, context: StepContext) -> None:
        postponement = None
        try:
            with context.cancel_scope:
                postponement = await self._placer.run(context)
        except (FlowError, OSError) as error:
            await self.wait_after(error)
        self._ended[key] = postponement
        self.wake()
