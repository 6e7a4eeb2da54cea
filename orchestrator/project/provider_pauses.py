"""Pauses a harness when its provider refuses, and ends the pause when it answers again."""

import structlog

from orchestrator import clock
from orchestrator.domain.runs import Pause
from orchestrator.project.daemon_status import DaemonStatus
from orchestrator.project.service import service
from orchestrator.store.pauses import Pauses

log = structlog.get_logger()


@service
class ProviderPauses:
    table: Pauses
    daemon: DaemonStatus

    def refused(self, pause: Pause) -> None:
        """Alerts once, however many tasks meet the same refusal."""
        if self.table.begin(pause):
            log.warning(
                "harness paused", harness=pause.harness, kind=pause.kind, reason=pause.reason, until=pause.until
            )

    def answered(self, harness: str, asked_at: float) -> None:
        """A run that began before the pause proves nothing about it, so `asked_at` must be later."""
        if self.table.lift(lambda p: p.harness == harness and p.kind != "operator" and p.since < asked_at):
            log.info("harness resumed", harness=harness)
            self.daemon.wake()

    def retry_logins(self) -> None:
        """A new process may have been given a new key, so a harness that could not sign in is tried at once."""
        for pause in self.table.all().values():
            if pause.harness and pause.kind == "auth":
                self.table.retry_at(pause.harness, clock.now())
