"""A worker: runs the steps that are sent to its site and, while it leads, decides for all."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import anyio
import structlog
from anyio import to_thread
from anyio.abc import TaskGroup

from orchestrator import clock
from orchestrator.core.state_machine import Stale
from orchestrator.domain.errors import FlowError
from orchestrator.execution.context import Context, Detached, Interrupted
from orchestrator.execution.orphans import stop_runs
from orchestrator.fleet.cleanup import clean_up_moved_work
from orchestrator.fleet.heartbeat import Heartbeat
from orchestrator.fleet.host import HURRY, FleetHost
from orchestrator.fleet.job_queue import JobQueue
from orchestrator.fleet.merge import follow_base
from orchestrator.fleet.placements import Key, Placement
from orchestrator.fleet.postponed import Postponement
from orchestrator.fleet.remote_step import run_placed_step
from orchestrator.fleet.scheduler import FleetScheduler
from orchestrator.fleet.workers import require_lead
from orchestrator.project.project import Project
from orchestrator.store.database import StoreError, fenced
from orchestrator.supervisor.dispatcher import Dispatcher
from orchestrator.workspace.files import is_locked

log = structlog.get_logger()
_TIDY_EVERY_SECONDS = 60


@dataclass
class _Job:
    done: anyio.Event = field(default_factory=anyio.Event)
    at_work: tuple[Placement, Context] | None = None


class FleetDispatcher(Dispatcher):
    scheduler: FleetScheduler

    def __init__(
        self, project: Project, fleet: FleetHost, *, follows_base: bool, on_hurry: Callable[[], None], is_patient: bool
    ) -> None:
        self.project, self.fleet, self.follows_base, self.on_hurry = project, fleet, follows_base, on_hurry
        self.engine = JobQueue(fleet)
        scheduler = FleetScheduler(project, fleet, self.engine.enqueue)
        super().__init__(
            scheduler,
            longest_sleep=fleet.config.heartbeat_interval,
            after_fault=fleet.config.heartbeat_interval if is_patient else None,
        )
        self._heart: Heartbeat | None = None
        self._jobs: dict[Key, _Job] = {}
        self._steps: TaskGroup | None = None
        self._has_led = self._fleet_is_idle = False
        self._idle_at: str | None = None
        """The store's pulse, as of the leader's last look that found nothing to do."""

    def leads(self) -> bool:
        return self._heart is not None and self._heart.leads and self._heart.is_current

    async def run(self, tend: Callable[[], float | None], finished: Callable[[], bool]) -> None:
        await to_thread.run_sync(clean_up_moved_work, self.project, self.fleet)
        self._heart = heart = await to_thread.run_sync(Heartbeat, self.project, self.fleet)
        await to_thread.run_sync(heart.beat, ())
        log.info("joined the fleet", store=self.fleet.database.name, remote=str(self.fleet.remote))
        async with anyio.create_task_group() as group:
            group.start_soon(self._beat, heart)
            group.start_soon(self._listen)
            group.start_soon(self._tidy)
            group.start_soon(self.engine.serve, self._receive, self._rejoin)
            await super().run(tend, finished)
            group.cancel_scope.cancel()
        with suppress(StoreError):
            await to_thread.run_sync(self._leave, heart)

    async def _wind_down(self) -> None:
        """Or a step that we stop would be sent straight back to us."""
        assert self._heart
        with suppress(StoreError):
            await to_thread.run_sync(partial(self._heart.leave, may_be_back=self._detach))

    def _leave(self, heart: Heartbeat) -> None:
        """Give back the steps that have no program running on here, and those that were sent too late."""
        placed = self.fleet.placements.all(self.fleet.site).values()
        for placement in placed:
            has_begun = self._folder(placement.key).exists()
            if not placement.parked and not (has_begun and (self._detach or self._is_a_commands(placement))):
                stop_runs(self._folder(placement.key))
                self.fleet.placements.leave(placement, Postponement().model_dump_json())
        heart.leave(may_be_back=self._detach and bool(placed))
        self.fleet.ring()

    def _is_a_commands(self, placement: Placement) -> bool:
        return is_locked(self.project.driver_lock(placement.task_id))

    def _folder(self, key: Key) -> Path:
        return self.project.folder(key[0]) / "steps" / key[1]

    async def _beat(self, heart: Heartbeat) -> None:
        while True:
            await clock.sleep(self.fleet.config.heartbeat_interval)
            led = heart.leads
            with suppress(StoreError):  # The main loop meets it too, and says so.
                await to_thread.run_sync(heart.beat, list(self._jobs), limiter=self._threads)
            if heart.leads != led:
                self.wake()

    async def _listen(self) -> None:
        while True:
            async for news in self.fleet.database.rings():
                if news == HURRY:
                    self.on_hurry()
                elif news:
                    self._idle_at = news
                if news in ("", HURRY) or not self.leads():
                    self.wake()
            await clock.sleep(self.fleet.config.heartbeat_interval)

    async def _tidy(self) -> None:
        while True:
            await clock.sleep(_TIDY_EVERY_SECONDS)
            try:
                await to_thread.run_sync(self._tidy_once, abandon_on_cancel=True)
            except (FlowError, OSError) as error:
                log.warning("cannot keep up with the fleet for now", error=str(error))

    def _tidy_once(self) -> None:
        clean_up_moved_work(self.project, self.fleet)
        if self.follows_base:
            branch = self.project.repository.base_branch(self.project.config().base)
            follow_base(self.project, branch, self.fleet.remote.tip(branch))

    def _is_idle(self) -> bool:
        return self._fleet_is_idle and not self._jobs

    def _at_work(self) -> Iterable[Context]:
        return [job.at_work[1] for job in self._jobs.values() if job.at_work]

    async def _look(self, group: TaskGroup, tend: Callable[[], float | None]) -> float | None:
        self._steps, self._fleet_is_idle = group, False
        at_work = [job.at_work for job in self._jobs.values() if job.at_work]
        try:
            due = await to_thread.run_sync(tend)
            await to_thread.run_sync(self._stop_what_is_lost, at_work)
            await to_thread.run_sync(self._decide)
        except (FlowError, OSError) as error:
            await self._survive(error)
            due = clock.now()
        return due

    def _stop_what_is_lost(self, at_work: list[tuple[Placement, Context]]) -> None:
        placed = self.fleet.placements.all(self.fleet.site) if at_work else {}
        for placement, context in at_work:
            if not placement.still_holds(placed):
                context.stop.set()

    def _decide(self) -> None:
        heart, pulse = self._heart, self.project.store.listing.pulse()
        if self.leads() != self._has_led:
            self._has_led = not self._has_led
            self.scheduler = FleetScheduler(self.project, self.fleet, self.engine.enqueue)
            log.info("leading the fleet" if self._has_led else "no longer leading the fleet")
        if not (heart and self._has_led):
            self._fleet_is_idle = pulse == self._idle_at
            return
        self.scheduler.may_take_over = heart.can_judge
        with suppress(Stale), fenced(partial(require_lead, heart.session)):
            self.scheduler.look()
            self._fleet_is_idle = self.scheduler.is_idle
        if self._fleet_is_idle:
            self.fleet.ring(pulse)

    async def _rejoin(self) -> None:
        """Have jobs sent again for this site's steps, after a restart of the worker or of its queue."""

        def send() -> None:
            unattended = [k for k, p in self.fleet.placements.all(self.fleet.site).items() if not p.parked]
            with self.fleet.database.writing() as connection:
                for key in unattended:
                    self.engine.enqueue(self.fleet.site, key, connection)
            self.fleet.ring()

        with suppress(StoreError):  # Then the queue fails too, and is opened again.
            await to_thread.run_sync(send)

    async def _receive(self, key: Key) -> None:
        """The step outlives its job, which ends whenever the queue has to be opened again."""
        while key in self._jobs:
            await self._jobs[key].done.wait()
        while self._steps is None:
            await clock.sleep(0.01)
        if not self.stopping:
            self._jobs[key] = job = _Job()
            self._steps.start_soon(self._see_through, key, job)
            await job.done.wait()

    async def _see_through(self, key: Key, job: _Job) -> None:
        try:
            while not self.stopping:
                try:
                    job.at_work = await to_thread.run_sync(self._find, key)
                    if job.at_work and not self.stopping:
                        await to_thread.run_sync(self._visit, *job.at_work, limiter=self._threads)
                    return
                except (FlowError, OSError) as error:
                    await self._survive(error)
            if not self._detach:  # The store is out of reach, so no thread is there to stop it.
                await to_thread.run_sync(stop_runs, self._folder(key))
        finally:
            del self._jobs[key]
            job.done.set()
            self.wake()

    def _find(self, key: Key) -> tuple[Placement, Context] | None:
        placement = self.fleet.placements.all(self.fleet.site).get(key)
        if placement is None or placement.parked:
            return None
        task, harness = self.project.store.task(placement.task_id), placement.harness or ""
        return placement, Context(self.project, task, placement.step, unattended=True, only_harness=harness)

    def _visit(self, placement: Placement, context: Context) -> None:
        """The lock keeps `gc` away. A command in this clone may have it, and the step with it."""
        lock = self.project.driver_lock(placement.task_id)
        with suppress(Interrupted, Detached), context.holding(lock, shared=True):
            run_placed_step(context, self.fleet, placement, follows_base=self.follows_base)
