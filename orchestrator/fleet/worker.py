"""A worker: runs the steps that are sent to its site and, while it leads, schedules for all."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

import anyio
from anyio import to_thread
from anyio.abc import TaskGroup

from orchestrator import clock
from orchestrator.core.state_machine import Stale
from orchestrator.destinations.table import Destinations
from orchestrator.domain.errors import FlowError, StoreError
from orchestrator.execution.context import StepContext
from orchestrator.execution.orphans import stop_runs
from orchestrator.fleet.cleanup import clean_up_moved_work
from orchestrator.fleet.destination import follow_base
from orchestrator.fleet.heartbeat import Heartbeat
from orchestrator.fleet.host import POLL_NOW, FleetHost
from orchestrator.fleet.job_queue import JobHandlers, JobQueue
from orchestrator.fleet.leader import Leader
from orchestrator.fleet.placed_step import PlacedStep
from orchestrator.fleet.placements import Placement
from orchestrator.fleet.placer import FleetPlacer
from orchestrator.fleet.postponed import StoredPostponement
from orchestrator.fleet.workers import require_lead
from orchestrator.logs import log
from orchestrator.project.project import Project
from orchestrator.project.step_files import StepFiles
from orchestrator.steps.services import Services, step_context
from orchestrator.store.database import fenced
from orchestrator.supervisor.dispatcher import Dispatcher, Maintain
from orchestrator.supervisor.job import StepKey
from orchestrator.threads import Pool, blocking
from orchestrator.workspace.files import is_locked

_HEARTBEAT = Pool("heartbeat", 1)
"""Of its own, so that a busy worker is not taken for a dead one."""


@dataclass
class _Delivery:
    done: anyio.Event = field(default_factory=anyio.Event)
    running: tuple[Placement, StepContext] | None = None


class WorkerDispatcher(Dispatcher):
    _heartbeat: Heartbeat
    _steps: TaskGroup

    def __init__(
        self,
        project: Project,
        destinations: Destinations,
        fleet: FleetHost,
        *,
        retries: bool,
        follows_base: bool,
        poll_now: Callable[[], None],
    ) -> None:
        interval = fleet.config.heartbeat_interval
        super().__init__(longest_sleep=interval, retry_after=interval if retries else None)
        self._project, self._destinations, self._fleet = project, destinations, fleet
        self._follows_base, self._poll_now = follows_base, poll_now
        self._queue = JobQueue(fleet)
        self._deliveries: dict[StepKey, _Delivery] = {}
        self._has_joined = self._fleet_is_idle = self._is_tidying = False
        self._has_ticked = anyio.Event()
        self._leader: Leader | None = None
        self._idle_at: str | None = None
        """The store's pulse, which changes with every event, as of the leader's last tick that found nothing to do."""

    def leads(self) -> bool:
        return self._has_joined and self._heartbeat.leads and self._heartbeat.is_current

    def is_idle(self) -> bool:
        return self._fleet_is_idle and not self._deliveries

    def running(self) -> Iterable[StepContext]:
        return [delivery.running[1] for delivery in self._deliveries.values() if delivery.running]

    async def run(self, maintain: Maintain, may_end: Callable[[], bool]) -> None:
        await clean_up_moved_work(self._project, self._fleet)
        self._heartbeat = await _HEARTBEAT.run(Heartbeat, self._project, self._fleet)
        await _HEARTBEAT.run(self._heartbeat.beat, ())
        self._has_joined = True
        log.info("joined the fleet", store=self._fleet.database.name, remote=str(self._fleet.remote))
        async with anyio.create_task_group() as background:
            background.start_soon(self._beat)
            background.start_soon(self._listen)
            handlers = JobHandlers(self._receive, partial(background.start_soon, self._tidy), self._request_again)
            background.start_soon(self._queue.serve, handlers)
            await super().run(maintain, may_end)
            background.cancel_scope.cancel()
        with suppress(StoreError):
            await self._leave()

    async def tick(self, steps: TaskGroup) -> float | None:
        self._steps, self._fleet_is_idle = steps, False
        self._has_ticked.set()
        if running := [delivery.running for delivery in self._deliveries.values() if delivery.running]:
            placed = await to_thread.run_sync(self._fleet.placements.all, self._fleet.site)
            for placement, context in running:
                if not placement.still_holds(placed):
                    context.stop()
        await to_thread.run_sync(self._schedule)
        return self._leader.scheduler.next_tick if self._leader else None

    async def before_stopping(self) -> None:
        """Leave first, or a step that we stop would be sent straight back to us."""
        with suppress(StoreError):
            await _HEARTBEAT.run(self._heartbeat.leave, may_be_back=self.detaches)

    def _schedule(self) -> None:
        pulse = self._project.store.listing.version()
        if (leads := self.leads()) != (self._leader is not None):
            placer = FleetPlacer(self._project, self._destinations, self._fleet, self._queue.enqueue)
            self._leader = Leader(placer) if leads else None
            log.info("leading the fleet" if leads else "no longer leading the fleet")
        if self._leader is None:
            self._fleet_is_idle = pulse == self._idle_at
            return
        with suppress(Stale), fenced(partial(require_lead, self._heartbeat.session)):
            self._leader.tick(may_take_over=self._heartbeat.may_take_over)
            self._fleet_is_idle = self._leader.scheduler.is_idle
        if self._fleet_is_idle:
            self._fleet.notify_workers(pulse)

    async def _beat(self) -> None:
        while True:
            await clock.sleep(self._fleet.config.heartbeat_interval)
            led = self._heartbeat.leads
            with suppress(StoreError):  # The main loop meets it too, and says so.
                await _HEARTBEAT.run(self._heartbeat.beat, list(self._deliveries))
            if self._heartbeat.leads != led:
                self.wake()

    async def _listen(self) -> None:
        """A notification is empty, or asks for a poll of the forge, or is the pulse at which the fleet fell idle."""
        while True:
            async for payload in self._fleet.database.notifications():
                if payload == POLL_NOW:
                    self._poll_now()
                elif payload:
                    self._idle_at = payload
                if payload in ("", POLL_NOW) or not self.leads():
                    self.wake()
            await clock.sleep(self._fleet.config.heartbeat_interval)

    async def _tidy(self) -> None:
        if self._is_tidying or self.stopping:
            return
        self._is_tidying = True
        try:
            await clean_up_moved_work(self._project, self._fleet)
            if self._follows_base:
                await to_thread.run_sync(self._follow_base, abandon_on_cancel=True)
        except (FlowError, OSError) as error:
            log.warning("cannot keep up with the fleet for now", error=str(error))
        finally:
            self._is_tidying = False

    def _follow_base(self) -> None:
        branch = self._project.base_branch(self._project.config().base)
        follow_base(self._project, branch, self._fleet.remote.tip(branch))

    async def _request_again(self) -> None:
        """Have jobs sent again for this site's steps, after a restart of the worker or of its queue."""
        fleet = self._fleet

        def send() -> None:
            keys = [key for key, placement in fleet.placements.all(fleet.site).items() if not placement.parked]
            with fleet.database.writing() as connection:
                for key in keys:
                    self._queue.enqueue(fleet.site, key, connection)
            fleet.notify_workers()

        with suppress(StoreError):  # Then the queue fails too, and is opened again.
            await to_thread.run_sync(send)

    async def _receive(self, key: StepKey) -> None:
        """The step outlives its job, which ends whenever the queue has to be opened again."""
        await self._has_ticked.wait()
        while key in self._deliveries:
            await self._deliveries[key].done.wait()
        if not self.stopping:
            self._deliveries[key] = delivery = _Delivery()
            self._steps.start_soon(self._run_delivered, key, delivery)
            await delivery.done.wait()

    async def _run_delivered(self, key: StepKey, delivery: _Delivery) -> None:
        try:
            while not self.stopping:
                try:
                    return await self._run_step(key, delivery)
                except (FlowError, OSError) as error:
                    await self.wait_after(error)
            if not self.detaches:  # The store is out of reach, so no step is there to stop its programs.
                await stop_runs(self._files(key))
        finally:
            del self._deliveries[key]
            delivery.done.set()
            self.wake()

    async def _run_step(self, key: StepKey, delivery: _Delivery) -> None:
        project, fleet = self._project, self._fleet
        placement = (await blocking(fleet.placements.all, fleet.site)).get(key)
        if placement is None or placement.parked:
            return
        task = await blocking(project.store.task, placement.task_id)
        if self.stopping:
            return
        context = step_context(project, task, placement.step, unattended=True)
        context.only_harness = placement.harness or ""
        delivery.running = placement, context
        step = PlacedStep(
            Services(project, self._destinations, context), fleet, placement, follows_base=self._follows_base
        )
        with context.cancel_scope:
            # The lock keeps `gc` away. A command in this clone may have it, and the step with it.
            async with context.holding(project.driver_lock(task.id), shared=True):
                await step.run()

    async def _leave(self) -> None:
        """Give back the steps that have no program running on here, and those that were sent too late."""
        fleet = self._fleet
        placed = (await blocking(fleet.placements.all, fleet.site)).values()
        for placement in placed:
            files = self._files(placement.key)
            runs_on = files.has_begun and (self.detaches or is_locked(self._project.driver_lock(placement.task_id)))
            if not (placement.parked or runs_on):
                await stop_runs(files)
                await blocking(fleet.placements.leave, placement, StoredPostponement().model_dump_json())
        await _HEARTBEAT.run(self._heartbeat.leave, may_be_back=self.detaches and bool(placed))
        await blocking(fleet.notify_workers)

    def _files(self, key: StepKey) -> StepFiles:
        return self._project.files(key[0]).step(key[1])
