"""Sees one task on from a command: drives it, or follows it if a daemon does."""

import time
from collections.abc import Callable
from typing import Any, cast

from orchestrator import clock
from orchestrator.domain.errors import FlowError, Refused
from orchestrator.domain.steps import Step
from orchestrator.domain.tasks import Task
from orchestrator.forge_sync.poller import Poller
from orchestrator.project.project import Project
from orchestrator.project.task_log import LogEntry
from orchestrator.supervisor.dispatcher import Dispatcher, run_with_signals
from orchestrator.supervisor.scheduler import PATIENCE_SECONDS, Scheduler

_LOOK_AGAIN_SECONDS = 0.2
_LOOKS_TO_BE_SURE = 5
"""A delay that was recorded earlier may be over, and the daemon about to say so."""


class Stopped(FlowError):
    exit_code = 130


class ForegroundRun:
    def __init__(self, project: Project, task_id: int, show: Callable[[LogEntry], None], *, paid: bool) -> None:
        """Without `paid`, only a merge or a clean-up is waited for, and no agent is started."""
        self.project, self.task_id, self.show, self.paid = project, task_id, show, paid
        self.journal = project.host.task_log(task_id)

    def attend(self) -> Task:
        """Until the task is closed, needs a person, or has to wait for something else."""
        self.project.store.task(self.task_id)
        self.journal.skip_to_end()
        while not self._follow():
            self._drive()
            if not (
                self.project.host.is_shared and self.project.daemon.find()
            ):  # A worker that joins takes it from us.
                break
        self._relay()
        return self.project.store.task(self.task_id)

    def _wanted(self, step: Step) -> bool:
        return self.paid or not step.is_paid

    def _relay(self) -> None:
        for entry in self.journal.unread():
            self.show(entry)

    def _follow(self) -> bool:
        """False if there is no daemon, or it goes away first."""
        quiet = 0
        try:
            while daemon := self.project.daemon.find():
                self._relay()
                task = self.project.store.task(self.task_id)
                going = (self.paid and task.phase in ("queued", "ci")) or any(map(self._wanted, task.pending))
                if not going and not self.project.host.is_running(self.task_id):
                    return True
                cut_off = daemon.forge_problem and task.on_forge and (task.phase == "ci" or task.is_closed)
                quiet = quiet + 1 if task.delay or cut_off or not going else 0
                if quiet > _LOOKS_TO_BE_SURE:
                    return True
                time.sleep(_LOOK_AGAIN_SECONDS)
        except KeyboardInterrupt:
            stop = f"`agent-flow cancel {self.task_id}` stops it"
            raise Stopped("interrupted", f"The daemon goes on with task {self.task_id}; {stop}.") from None
        return False

    def _scheduler(self) -> Scheduler:
        if self.project.host.is_shared is False:
            return Scheduler(self.project, self.task_id, self._wanted)
        from orchestrator.fleet.foreground import ForegroundScheduler

        return ForegroundScheduler(self.project, cast(Any, self.project.host), self.task_id, self._wanted)

    def _drive(self) -> None:
        scheduler = self._scheduler()
        dispatcher = Dispatcher(scheduler, longest_sleep=_LOOK_AGAIN_SECONDS)
        if self.paid and not self._claim(scheduler):
            advice = f"`agent-flow logs {self.task_id} -f` follows it."
            raise Refused("already_running", f"Task {self.task_id} is running elsewhere. {advice}")
        poller = (
            Poller(self.project, self.task_id) if self.paid and self.project.store.task(self.task_id).on_forge else None
        )

        def tend() -> None:
            self._relay()
            if poller:
                poller.look()

        try:
            run_with_signals(
                lambda: dispatcher.run(tend, lambda: not scheduler.has_timers and not self._awaits_ci(poller)),
                lambda number: dispatcher.stop(detach=False),
            )
        finally:
            scheduler.release(keep=set())
            self.project.daemon.wake()
        task = self.project.store.task(self.task_id)
        if dispatcher.stopping and task.has_work:
            # Somebody is at the keyboard, and may have stopped the run to correct the config.
            self.project.store.thaw_config(task)
            self._relay()
            advice = f"`agent-flow resume {self.task_id}` goes on from here."
            raise Stopped("interrupted", f"Stopped task {self.task_id}. Its work is kept, and {advice}")

    def _awaits_ci(self, poller: Poller | None) -> bool:
        if poller is None or self.project.store.task(self.task_id).phase != "ci":
            return False
        self.project.forge_config()
        return poller.problem is None or 0 < poller.resume_at < clock.now() + PATIENCE_SECONDS

    def _claim(self, scheduler: Scheduler) -> bool:
        """Other commands take the lock for an instant, to see whether anybody has it."""
        for _ in range(_LOOKS_TO_BE_SURE):
            if scheduler.claim(self.task_id):
                return True
            time.sleep(0.02)
        return False
