"""`serve` and `worker`: every task, for as long as it takes."""

import os
import signal
from collections.abc import Callable, Coroutine, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Protocol

import anyio
from anyio import from_thread

from orchestrator import clock
from orchestrator.config.settings import Config
from orchestrator.doctor import preflight
from orchestrator.logs import log
from orchestrator.notify.outbox_worker import OutboxWorker
from orchestrator.notify.shared_digest import SharedDigest
from orchestrator.notify.targets import targets
from orchestrator.project.limits import Limits
from orchestrator.project.project import Project
from orchestrator.supervisor import drop_folder, memory
from orchestrator.supervisor.engine import Engine
from orchestrator.supervisor.file_watch import FileWatch
from orchestrator.supervisor.gc import collect_garbage
from orchestrator.supervisor.poll_loop import PollLoop
from orchestrator.supervisor.signals import run_with_signals, wake_on_commands
from orchestrator.system import allow_more_open_files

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
        engine: Engine,
        *,
        until_idle: bool = False,
        console: Console | None = None,
        serve_commands: Callable[[Project], Coroutine[None, None, None]] | None = None,
        digest: SharedDigest | None = None,
        leaves_agents: bool = True,
        is_worker: bool = False,
    ) -> None:
        """Without `leaves_agents`, no daemon will follow this one, so every signal stops the agents too.

        A worker's clone is nobody's working copy, and no webhook is sent to it.
        """
        self._engine, self.project, self._until_idle, self._console = engine, engine.project, until_idle, console
        self._leaves_agents, self._is_worker = leaves_agents, is_worker
        self._serve_commands = serve_commands
        self.dispatcher = engine.dispatcher(
            retries=not until_idle, is_worker=is_worker, poll_now=lambda: self._poll_loop.hurry()
        )
        self._outbox_worker = OutboxWorker(self.project, self.dispatcher.leads, digest)
        self._poll_loop: PollLoop = PollLoop(self.project, self.dispatcher.leads)
        self._collected_at = 0.0
        self._disk_is_low = False
        self._noted_config: Config | None = None

    def serve(self) -> None:
        """As the only daemon of this process, until a signal stops it."""
        memory.share_one_heap()
        allow_more_open_files()
        with self.prepared() as wakeups:
            run_with_signals(partial(self._run_alone, wakeups), self.on_signal)
        log.info("stopped")

    @contextmanager
    def prepared(self) -> Iterator[int]:
        """Become the repository's one daemon, and check that it can work. Yields the argument for `run`."""
        project = self.project
        project.store.is_empty()  # Migrate it first, or a command would take this daemon for an older one in the way.
        with project.daemon.acquire(self._console.open if self._console else lambda: None) as wakeups:
            self._engine.require_ready(project.config())
            project.settings.extra_check = self._engine.require_ready
            for warning in preflight.check_forge_at_start(project):
                log.warning("about the forge", warning=warning)
            for gap in preflight.unpriced(project, project.config()):
                log.warning("the budget has a gap", gap=gap)
            project.provider_pauses.retry_logins()
            with ExitStack() as stack:
                if not (self._until_idle or self._is_worker):
                    self._poll_loop.listen_for_webhooks(stack)
                yield wakeups

    def on_signal(self, number: signal.Signals) -> None:
        detach = self._leaves_agents and number != signal.SIGINT
        log.info(
            "draining; agents run on and will be rejoined" if detach else "stopping the agents",
            repository=str(self.project.root),
        )
        self.dispatcher.stop(detach=detach)
        self._outbox_worker.stop()

    async def _run_alone(self, wakeups: int) -> None:
        watch = FileWatch()
        async with anyio.create_task_group() as background:
            if not self._until_idle:
                background.start_soon(watch.run)
                background.start_soon(memory.release_regularly)
            await self.run(wakeups, watch)
            background.cancel_scope.cancel()

    async def run(self, wakeups: int, watch: FileWatch) -> None:
        with watch.watching(self.project, self.dispatcher.wake):
            await self._run(wakeups)

    async def _run(self, wakeups: int) -> None:
        log.info("serving", repository=str(self.project.root), pid=os.getpid())
        async with anyio.create_task_group() as background:
            background.start_soon(wake_on_commands, wakeups, self.dispatcher.wake)
            if not self._until_idle:
                background.start_soon(self._poll_loop.run)
                if self._serve_commands:
                    background.start_soon(self._serve_commands, self.project)
            if self._console:
                background.start_soon(self._console.serve)
            async with anyio.create_task_group() as notifications:
                notifications.start_soon(self._outbox_worker.run)
                await self.dispatcher.run(self._maintain, lambda: self._until_idle)
                self._outbox_worker.finish()
            background.cancel_scope.cancel()

    def _maintain(self) -> float | None:
        self.project.repository.require_in_place()
        limits = self.project.limits()
        if limits.config is not self._noted_config:
            limits.provider_pauses.note_credentials(limits.config)
            self._noted_config = limits.config
        if targets(limits.config.notify):  # With none, its own pass each minute is enough to drop the notices.
            from_thread.run_sync(self._outbox_worker.wake)
        if self._until_idle:  # In step with the dispatcher, which so knows when there is nothing left.
            self._poll_loop.poll()
        else:
            from_thread.run_sync(self._poll_loop.wake)
        self._free_space(limits)
        self._publish_status(limits)
        try:
            return clock.now() + drop_folder.SETTLE_SECONDS if drop_folder.scan(self.project) else None
        except OSError as error:
            log.warning("cannot read the inbox", error=str(error))
            return None

    def _publish_status(self, limits: Limits) -> None:
        if old := self.project.daemon.local():
            new = old.but(
                base=limits.config.base,
                config_problem=self.project.settings.problem,
                has_forge=limits.config.forge is not None,
                forge_problem=self._poll_loop.problem,
            )
            if new != old:
                self.project.daemon.announce(new)

    def _free_space(self, limits: Limits) -> None:
        low, retention = limits.low_disk, limits.config.retention
        if low and not self._disk_is_low:
            log.warning("paused until there is more space", reason=low.delay.reason)
        self._disk_is_low = low is not None
        if limits.now - self._collected_at > (_COLLECT_WHEN_LOW_SECONDS if low else _COLLECT_EVERY_SECONDS):
            self._collected_at = limits.now
            collect_garbage(self.project, retention.but(checkouts=0) if low else retention)
