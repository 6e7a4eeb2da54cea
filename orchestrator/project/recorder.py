"""Records an event, and sees to what must follow outside the store's transaction."""

from typing import overload

from orchestrator.domain.events import (
    AgentRan,
    Dismissed,
    Event,
    Reviewed,
    ScriptsRan,
    Started,
    StepEnded,
    StepFailed,
    Verified,
)
from orchestrator.domain.subjects import Subject, SubjectId
from orchestrator.domain.tasks import Task
from orchestrator.logs import log
from orchestrator.project.artifacts import Artifacts
from orchestrator.project.host import Host
from orchestrator.project.service import service


@service
class EventRecorder:
    host: Host
    artifacts: Artifacts

    @overload
    def advance(self, subject_id: int, event: Event, *, attempt: int | None = ..., once: str | None = ...) -> Task: ...
    @overload
    def advance(
        self, subject_id: SubjectId, event: Event, *, attempt: int | None = ..., once: str | None = ...
    ) -> Subject: ...
    def advance(
        self, subject_id: SubjectId, event: Event, *, attempt: int | None = None, once: str | None = None
    ) -> Subject:
        """As `Store.advance`. It also saves a review that the event completes or changes, and wakes the daemon."""
        after = self._record(subject_id, event, attempt, once)
        # Only a supervisor records these two, so on one machine there is nobody else to wake.
        if self.host.is_shared or not isinstance(event, Started | AgentRan):
            self.host.daemon.wake()
        return after

    def end_step(self, subject_id: SubjectId, event: StepEnded, attempt: int, *, in_daemon: bool) -> Subject:
        """A daemon looks again whenever one of its own steps has ended, so it need not wake itself."""
        after = self._record(subject_id, event, attempt, None)
        if self.host.is_shared or not in_daemon:
            self.host.daemon.wake()
        return after

    def _record(self, subject_id: SubjectId, event: Event, attempt: int | None, once: str | None) -> Subject:
        after = self.host.store.advance(subject_id, event, attempt=attempt, once=once)
        log.debug("event", task=after.number, kind=type(event).__name__, actor=event.actor, status=after.status)
        changes_review = isinstance(event, Reviewed | ScriptsRan | Verified | StepFailed | Dismissed)
        if changes_review and after.panel and all(each.key in after.panel.answers for each in after.panel.assignments):
            self.artifacts.save_review(after)
        return after
