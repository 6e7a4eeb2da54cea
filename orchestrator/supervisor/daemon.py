"""`serve` and `worker`: every task, for as long as it takes."""

import os
import signal
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import Any, Protocol, cast

import anyio
import structlog
from anyio import from_thread

from orchestrator import clock
from orchestrator.doctor import preflight
from orchestrator.notify.outbox_worker import OutboxWorker
from orchestrator.project.limits import Limits
from orchestrator.project.project import Project
from orchestrator.supervisor import drop_folder, memory
from orchestrator.supervisor.dispatcher import Dispatcher, run_with_signals
from orchestrator.supervisor.gc import collect_garbage
from orchestrator.supervisor.poll_loop import PollLoop
from orchestrator.supervisor.scheduler import Scheduler

log = structlog.get_logger()
_LONGEST_SLEEP_SECONDS = 60
"""In case the clock jumps or a file's change goes unreported."""
_AFTER_FAULT_SECONDS = 15
_COLLECT_EVERY_SECONDS = 3600
_COLLECT_WHEN_LOW_SECONDS = 25


class Console(Protocol):
    def open(self) -> str | None:
        """Take a port, and return the address."""

    async def serve(self) -> None:
        """Until it is cancelled."""


class Daemon:
    def __init__(
        self,
        project: Project,
        *,
        until_idle: bool = False,
        console: Console | None = None,
        leaves_agents: bool = True,
        is_worker: bool = False,
    ) -> None:
        """Without `leaves_agents`, no daemon will follow this one, so every signal stops the agents too.

        A worker's clone is nobody's working copy, and no webhook is sent to it.
        """
        self.project, self.until_idle, self.console = project, until_idle, console
        self.leaves_agents, self.is_worker = leaves_agents, is_worker
        self.dispatcher = self._dispatcher()
        self.outbox_worker, self.watcher = (
            OutboxWorker(project, self.dispatcher.leads),
            PollLoop(project, self.dispatcher.leads),
        )
        self._collected_at = 0.0
        self._disk_is_low = False

    def _dispatcher(self) -> Dispatcher:
        project, after_fault = self.project, None if self.until_idle else _AFTER_FAULT_SECONDS
        if project.host.is_shared is False:
            return Dispatcher(Scheduler(project), longest_sleep=_LONGEST_SLEEP_SECONDS, after_fault=after_fault)
        from orchestrator.fleet.worker import FleetDispatcher

        return FleetDispatcher(
            project,
            cast(Any, project.host),
            follows_base=self.is_worker,
            on_hurry=lambda: self.watcher.hurry(),
            is_patient=not self.until_idle,
        )

    def serve(self) -> None:
        memory.share_one_heap()
        with self.project.daemon.occupy(self.console.open if self.console else lambda: None) as bell:
            ready = partial(
                preflight.require_ready_to_join if self.project.host.is_shared else preflight.require_ready,
                self.project,
            )
            ready(self.project.config())
            self.project.settings.extra_check = ready
            for gap in preflight.unpriced(self.project, self.project.config()):
                log.warning("the budget has a gap", gap=gap)
            self.project.provider_pauses.retry_logins()
            with ExitStack() as stack:
                if not (self.until_idle or self.is_worker):
                    self.watcher.listen_for_webhooks(stack)
                run_with_signals(partial(self._main, bell), self._on_signal)
        log.info("stopped")

    def _on_signal(self, number: signal.Signals) -> None:
        detach = self.leaves_agents and number != signal.SIGINT
        log.info("draining; agents run on and will be rejoined" if detach else "stopping the agents")
        self.dispatcher.stop(detach=detach)
        self.outbox_worker.stop()

    async def _main(self, bell: int) -> None:
        log.info("serving", repository=str(self.project.root), pid=os.getpid())
        async with anyio.create_task_group() as group:
            group.start_soon(self._listen, bell)
            if not self.until_idle:
                group.start_soon(self._watch)
                group.start_soon(self._free_memory)
                group.start_soon(self.watcher.run)
            if self.console:
                group.start_soon(self.console.serve)
            async with anyio.create_task_group() as last_words:
                last_words.start_soon(self.outbox_worker.run)
                await self.dispatcher.run(self._tend, lambda: self.until_idle)
                self.outbox_worker.finish()
            group.cancel_scope.cancel()

    async def _listen(self, bell: int) -> None:
        while True:
            await anyio.wait_readable(bell)
            with suppress(BlockingIOError):
                os.read(bell, 65536)
            self.dispatcher.wake()

    async def _free_memory(self) -> None:
        while True:
            await clock.sleep(_LONGEST_SLEEP_SECONDS)
            memory.give_back()

    async def _watch(self) -> None:
        """Folders come and go, so the watch starts again whenever the set of them changes."""
        import watchfiles

        while True:
            folders, fresh = self._folders(), True
            try:
                async for changes in watchfiles.awatch(
                    *folders, recursive=False, step=100, rust_timeout=2000, yield_on_timeout=True
                ):
                    if changes or fresh:  # A new watch has missed whatever happened while it started.
                        self.dispatcher.wake()
                    fresh = False
                    if self._folders() != folders:
                        break
            except FileNotFoundError:
                await clock.sleep(1)
            except (OSError, RuntimeError) as error:
                log.warning("cannot watch for edits; they will be noticed within a minute", error=str(error))
                await clock.sleep(_LONGEST_SLEEP_SECONDS)
            self.dispatcher.wake()

    def _folders(self) -> dict[Path, tuple[int, int]]:
        """One that is deleted and made again is no longer watched, so each comes with its identity."""
        found = {}
        ours = self.project.root / ".agent-flow"
        for folder in (*self.project.settings.folders(), ours, ours / "inbox"):
            with suppress(OSError):
                status = folder.stat()
                found[folder] = (status.st_ino, status.st_ctime_ns)
        return found

    def _tend(self) -> float | None:
        project, limits = self.project, self.project.limits()
        from_thread.run_sync(self.outbox_worker.wake)
        if self.until_idle:  # In step with the dispatcher, which so knows when there is nothing left.
            self.watcher.look_now()
        else:
            from_thread.run_sync(self.watcher.wake)
        self._free_space(limits)
        if card := project.daemon.here():
            now = card.but(base=limits.config.base, config_problem=project.settings.problem)
            now = now.but(has_forge=limits.config.forge is not None, forge_problem=self.watcher.poller.problem)
            if now != card:
                project.daemon.announce(now)
        try:
            return clock.now() + drop_folder.SETTLE_SECONDS if drop_folder.take_in(project) else None
        except OSError as error:
            log.warning("cannot read the inbox", error=str(error))
            return None

    def _free_space(self, limits: Limits) -> None:
        low, retention = limits.low_disk, limits.config.retention
        if low and not self._disk_is_low:
            log.warning("paused until there is more space", reason=low.delay.reason)
        self._disk_is_low = low is not None
        if limits.now - self._collected_at > (_COLLECT_WHEN_LOW_SECONDS if low else _COLLECT_EVERY_SECONDS):
            self._collected_at = limits.now
            collect_garbage(self.project, retention.but(checkouts=0) if low else retention)
