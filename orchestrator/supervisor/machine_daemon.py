"""`serve --all`: a daemon for each listed repository, all in one process. Whatever stops one stops no other."""

import signal
import traceback
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from functools import partial

import anyio
import structlog
from anyio import to_thread
from anyio.abc import TaskGroup

from orchestrator import clock, threads
from orchestrator.domain.errors import FlowError
from orchestrator.logs import log
from orchestrator.machine import repositories
from orchestrator.machine.repositories import Listed
from orchestrator.project.machine_daemon import MachineDaemonStatus
from orchestrator.supervisor import memory
from orchestrator.supervisor.daemon import Console, Daemon
from orchestrator.supervisor.file_watch import FileWatch
from orchestrator.supervisor.signals import first_error, run_with_signals, wake_on_commands
from orchestrator.system import allow_more_open_files

_RETRY_SECONDS = 30
"""Also how soon it notices that a repository has moved."""


@dataclass
class _Served:
    entry: Listed
    daemon: Daemon | None = None
    """Once it has passed the checks of its start."""
    start: anyio.CancelScope = field(default_factory=anyio.CancelScope)
    """Around those checks, which may wait long for a forge. It is cancelled only when the process is to end."""
    is_leaving: bool = False


@dataclass
class MachineDaemon:
    open_daemon: Callable[[Listed], Daemon]
    until_idle: bool = False
    console: Console | None = None
    status: MachineDaemonStatus = field(default_factory=MachineDaemonStatus)
    _served: dict[str, _Served] = field(default_factory=dict)
    _problems: dict[str, str] = field(default_factory=dict)
    _retry_at: dict[Listed, float] = field(default_factory=dict)
    _watch: FileWatch = field(default_factory=FileWatch)
    _woken: anyio.Event = field(default_factory=anyio.Event)
    _signal: signal.Signals | None = None

    def serve(self) -> None:
        memory.share_one_heap()
        allow_more_open_files()
        repositories.listed()  # A damaged list is an error now, and later only keeps the list as it was.
        with self.status.acquire(self.console.open if self.console else lambda: None) as wakeups:
            self.status.publish({})
            run_with_signals(partial(self._main, wakeups), self._on_signal)
        log.info("stopped")

    def _on_signal(self, number: signal.Signals) -> None:
        self._signal = self._signal or number
        for served in self._served.values():
            served.start.cancel()
            if served.daemon:
                served.daemon.on_signal(number)
        self._wake()

    def _wake(self) -> None:
        self._woken.set()

    def _on_command(self) -> None:
        self._retry_at.clear()  # `repos add` is also how to have a mended repository tried at once.
        self._wake()

    async def _main(self, wakeups: int) -> None:
        async with anyio.create_task_group() as background:
            background.start_soon(wake_on_commands, wakeups, self._on_command)
            if self.console:
                background.start_soon(self.console.serve)
            if not self.until_idle:
                background.start_soon(self._watch.run)
                background.start_soon(memory.release_regularly)
            async with anyio.create_task_group() as daemons:
                while self._signal is None:
                    self._woken = anyio.Event()
                    self._follow_list(daemons)
                    if self.until_idle:
                        break
                    with clock.move_on_after(_RETRY_SECONDS):
                        await self._woken.wait()
            background.cancel_scope.cancel()

    def _follow_list(self, daemons: TaskGroup) -> None:
        try:
            wanted = repositories.listed()
        except FlowError as error:
            log.error("the list of repositories is not reloaded", problem=error.message)
            return
        # A scheduler that hangs takes only threads that were allowed for its own repository.
        to_thread.current_default_thread_limiter().total_tokens = threads.SUPERVISOR_THREADS * (len(wanted) + 1)
        for served in self._served.values():
            if served.entry not in wanted or (served.daemon and served.daemon.project.repository.has_left):
                self._stop(served)
        for name in self._problems.keys() - {entry.name for entry in wanted}:
            self._report(name, None)
        in_use = {word for served in self._served.values() for word in (served.entry.name, served.entry.id)}
        for entry in wanted:
            if in_use.isdisjoint((entry.name, entry.id)) and self._retry_at.get(entry, 0) <= clock.now():
                self._served[entry.name] = _Served(entry)
                daemons.start_soon(self._serve_one, self._served[entry.name])

    def _stop(self, served: _Served) -> None:
        """Its agents finish by themselves, and whoever serves it next collects their work."""
        if served.daemon and not served.is_leaving:
            served.daemon.on_signal(signal.SIGTERM)
        served.is_leaving = True

    async def _serve_one(self, served: _Served) -> None:
        name = served.entry.name
        structlog.contextvars.bind_contextvars(repository=name)
        try:
            with ExitStack() as stack, threads.own_pools():
                with served.start:
                    daemon, wakeups = await threads.abandonable(partial(self._prepare, served.entry, stack))
                if self._signal or served.is_leaving:
                    return
                served.daemon = daemon
                self._report(name, None)
                await daemon.run(wakeups, self._watch)
        except Exception as raised:  # noqa: BLE001
            # Even a fault of ours in one repository must leave the others running.
            if not isinstance(error := first_error(raised), FlowError | OSError):
                log.error("a fault in agent-flow", traceback=traceback.format_exc())
            self._report(name, str(error) or type(error).__name__)
            self._retry_at[served.entry] = clock.now() + _RETRY_SECONDS
        finally:
            del self._served[name]
            self._wake()

    def _prepare(self, entry: Listed, stack: ExitStack) -> tuple[Daemon, int]:
        daemon = self.open_daemon(entry)
        stack.callback(daemon.project.store.database.close)
        return daemon, stack.enter_context(daemon.prepared())

    def _report(self, name: str, problem: str | None) -> None:
        if problem == self._problems.get(name):
            return
        if problem:
            log.error("not served for now; it is tried again", problem=problem)
            self._problems[name] = problem
        else:
            del self._problems[name]
        with suppress(OSError):  # The log has it too.
            self.status.publish(self._problems)
