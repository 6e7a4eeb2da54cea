"""Sees one task through from a command: follows it if a daemon is running, and otherwise drives it."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from orchestrator import clock
from orchestrator.domain.errors import Refused
from orchestrator.domain.steps import CleanUpStep, MergeStep, Step
from orchestrator.domain.tasks import Task
from orchestrator.project.task_log import LogEntry
from orchestrator.supervisor.driver import TICK_SECONDS, Driver, Stopped
from orchestrator.supervisor.engine import Engine
from orchestrator.supervisor.scheduler import PATIENCE_SECONDS

if TYPE_CHECKING:
    from orchestrator.forge_sync.poller import Poller

_TICKS_TO_BE_SURE = 5
"""A delay that was recorded earlier may be over, and the daemon about to say so."""


class ForegroundRun:
    def __init__(
        self,
        engine: Engine,
        task_id: int,
        show: Callable[[LogEntry], None],
        *,
        paid: bool,
        log_position: int | None = None,
    ) -> None:
        """Without `paid`, only a merge or a clean-up is waited for, and no agent is started."""
        self._project, self._task_id, self._paid = engine.project, task_id, paid
        self._show = show
        self._placer = engine.foreground_placer()
        self._driver = Driver(self._placer, task_id, show, log_position)

    def attend(self) -> Task:
        """Until the task is closed, needs a person, or has to wait for something else."""
        self._task()
        while not self._follow():
            self._drive()
            if self._placer.is_in_charge():  # Otherwise a fleet's worker has joined, and taken the task over.
                break
        self._driver.show_new_entries()
        return self._task()

    def _task(self) -> Task:
        return self._project.store.task(self._task_id)

    def _is_wanted(self, step: Step) -> bool:
        return self._paid or not step.is_paid

    def _follow(self) -> bool:
        """False if there is no daemon, or it goes away first."""
        quiet_ticks = 0
        try:
            while daemon := self._project.daemon.find():
                self._driver.show_new_entries()
                task = self._task()
                goes_on = (self._paid and task.phase in ("queued", "ci")) or any(map(self._is_wanted, task.pending))
                if not goes_on and not self._project.host.is_running(task.id):
                    return True
                needs_lost_forge = daemon.forge_problem and task.on_forge and (task.phase == "ci" or task.is_closed)
                quiet_ticks = quiet_ticks + 1 if task.delay or needs_lost_forge or not goes_on else 0
                if quiet_ticks > _TICKS_TO_BE_SURE:
                    return True
                time.sleep(TICK_SECONDS)
        except KeyboardInterrupt:
            stop = f"`agent-flow cancel {self._task_id}` stops it"
            raise Stopped("interrupted", f"The daemon goes on with task {self._task_id}; {stop}.") from None
        return False

    def _drive(self) -> None:
        project, task_id = self._project, self._task_id
        if self._paid and not self._driver.claim():
            advice = f"`agent-flow logs {task_id} -f` follows it."
            raise Refused("already_running", f"Task {task_id} is running elsewhere. {advice}")
        try:
            with self._driver as driver:
                has_ended = self._run_in_turn(driver)
        finally:
            project.daemon.wake()
        if not has_ended and (task := self._task()).has_work:
            project.store.thaw_config(task)  # Whoever stopped the run may have done so to correct the config.
            advice = f"`agent-flow resume {task_id}` goes on from here."
            raise Stopped("interrupted", f"Stopped task {task_id}. Its work is kept, and {advice}")

    def _run_in_turn(self, driver: Driver) -> bool:
        """It stops short of its merge, to land those that are ahead in the queue. False if a signal stopped it."""
        if self._task().phase != "merging":
            if not self._run(driver, lambda step: self._is_wanted(step) and not isinstance(step.work, MergeStep)):
                return False
            if self._task().phase != "merging":
                return True
        return self._merge_those_ahead() and self._run(driver, self._is_wanted)

    def _run(self, driver: Driver, is_wanted: Callable[[Step], bool]) -> bool:
        if not (self._paid and self._task().on_forge):
            return driver.run(is_wanted)
        from orchestrator.forge_sync.poller import Poller

        poller = Poller(self._project, self._task_id)
        return driver.run(is_wanted, poller.tick, lambda: self._awaits_ci(poller))

    def _merge_those_ahead(self) -> bool:
        """With no daemon, nobody else may ever land what was approved earlier. False if a signal stopped it."""
        positions, ahead = self._project.store.merge_queue.positions(), [self._task_id]
        while (position := positions.get(ahead[-1])) and position.waits_for:
            ahead.append(position.waits_for)
        for task_id in reversed(ahead[1:]):
            if self._project.store.task(task_id).phase != "merging":
                continue
            with Driver(self._placer, task_id, self._show) as driver:
                if not driver.run(lambda step: isinstance(step.work, MergeStep | CleanUpStep)):
                    return False
        return True

    def _awaits_ci(self, poller: Poller) -> bool:
        if self._task().phase != "ci":
            return False
        self._project.forge_config()  # Raises if the forge has gone from the config, which no wait would mend.
        return poller.problem is None or 0 < poller.resume_at < clock.now() + PATIENCE_SECONDS
