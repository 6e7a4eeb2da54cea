"""The foreground loop: a command runs one subject's steps itself, and shows its log."""

import time
from collections.abc import Callable
from typing import Self

from orchestrator.domain.errors import FlowError
from orchestrator.domain.steps import Step
from orchestrator.domain.subjects import SubjectId
from orchestrator.project.task_log import LogEntry
from orchestrator.supervisor.dispatcher import LocalDispatcher
from orchestrator.supervisor.placer import LocalPlacer
from orchestrator.supervisor.scheduler import Scheduler, every_step
from orchestrator.supervisor.signals import run_with_signals

TICK_SECONDS = 0.2
"""Only a daemon is woken by other commands, so a command reads the store and the log this often."""
_TRIES_TO_CLAIM = 5


class Stopped(FlowError):
    exit_code = 130


class Driver:
    """As a context manager, it releases the subject at the end."""

    def __init__(
        self,
        placer: LocalPlacer,
        subject_id: SubjectId,
        show: Callable[[LogEntry], None],
        log_position: int | None = None,
    ) -> None:
        """It shows the log from that position, or else only what is added from now on."""
        self._placer, self._subject_id, self._show = placer, subject_id, show
        self._log = placer.project.host.task_log(subject_id)
        self._log.position = self._log.size if log_position is None else log_position

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._placer.release([self._subject_id])

    def claim(self) -> bool:
        """It tries a few times, since other commands take the lock for an instant to see whether anybody has it."""
        for _ in range(_TRIES_TO_CLAIM):
            if self._placer.claim(self._subject_id):
                return True
            time.sleep(0.02)
        return False

    def show_new_entries(self) -> None:
        for entry in self._log.unread():
            self._show(entry)

    def run(
        self,
        wanted: Callable[[Step], bool] = every_step,
        poll: Callable[[], object] = lambda: None,
        keep_waiting: Callable[[], bool] = lambda: False,
    ) -> bool:
        """Until no wanted step can go on, and not `keep_waiting`. False if a signal stopped it first."""
        scheduler = Scheduler(self._placer, self._subject_id, wanted)
        dispatcher = LocalDispatcher(scheduler, self._placer, longest_sleep=TICK_SECONDS)

        def maintain() -> None:
            self.show_new_entries()
            poll()

        run_with_signals(
            lambda: dispatcher.run(maintain, lambda: not (scheduler.has_timers or keep_waiting())),
            lambda number: dispatcher.stop(detach=False),
        )
        self.show_new_entries()
        return not dispatcher.stopping
