"""What a task's page adds to the task's view: the diff, the log, and where on the page each finding goes."""

import hashlib
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property

from orchestrator.actions.tasks import before_resolution, on_present_base
from orchestrator.console import diffs
from orchestrator.console.annotated_diff import LINKED_RANGES, AnnotatedDiff
from orchestrator.console.looks import last_look
from orchestrator.domain import events
from orchestrator.domain.changes import GateResult
from orchestrator.domain.errors import ForgeRefused, ForgeUnavailable
from orchestrator.domain.findings import Finding
from orchestrator.domain.tasks import Task
from orchestrator.project.project import Project
from orchestrator.project.task_log import LogEntry
from orchestrator.store.last_seen import SeenCommit
from orchestrator.views.convergence import Grid
from orchestrator.views.evidence import UncheckedRow
from orchestrator.views.task import TaskView
from orchestrator.views.timeline import TimelineEntry, timeline
from orchestrator.workspace.git import GitError

_LOG_ENTRIES = 200
_GATE_OUTPUT_BYTES = 4000


@dataclass
class TaskPage:
    project: Project
    task: Task
    wants_only_new: bool
    """Show only what has changed since the operator last looked, if they have."""
    wants_resolution: bool = False

    @property
    def only_new(self) -> bool:
        return self.wants_only_new and self.last_seen is not None

    @property
    def only_resolution(self) -> bool:
        return self.wants_resolution and not self.only_new and self.view.resolution is not None

    @cached_property
    def view(self) -> TaskView:
        return TaskView(self.task)

    @cached_property
    def waiting_since(self) -> float | None:
        return self.project.store.inbox.since(self.task.id)

    @cached_property
    def next_task(self) -> Task | None:
        """The next task in the inbox. After the last comes the first."""
        waits = self.project.store.inbox
        coming = waits.oldest(1, after=self.waiting_since or 0) or waits.oldest(1)
        return next((entry.task for entry in coming if entry.task.id != self.task.id), None)

    @cached_property
    def in_the_diff(self) -> list[Finding]:
        paths = {file.path for file in self.task.change.classification.files} if self.task.change else set()
        if self.only_new or self.only_resolution:
            paths = {annotated.file.path for annotated in self.diff.annotated_files} if self.diff else set()
        return [finding for finding in self._still_placed if finding.file in paths]

    @property
    def _still_placed(self) -> list[Finding]:
        """The findings whose line numbers are for the current head. Closed ones have those of an earlier commit."""
        return [finding for finding in self.view.findings if finding.state not in ("fixed", "withdrawn")]

    @cached_property
    def other_findings(self) -> list[Finding]:
        shown = {finding.id for finding in (*self.view.in_the_way, *self.in_the_diff)}
        return [finding for finding in self.view.findings if finding.id not in shown]

    @cached_property
    def sections(self) -> dict[str, str]:
        """For each finding, the one section of the page that shows it in full."""
        places = {"other": self.other_findings, "line": self.in_the_diff, "asked": self.view.in_the_way}
        return {finding.id: place for place, findings in places.items() for finding in findings}

    @cached_property
    def unchecked(self) -> tuple[UncheckedRow, ...]:
        return self.view.evidence.unchecked if self.view.evidence else ()

    @property
    def linked_unchecked(self) -> tuple[UncheckedRow, ...]:
        return self.unchecked[:LINKED_RANGES]

    @property
    def details(self) -> str:
        """The escalation's further lines. The page has its own sections for findings and history."""
        asked = self.task.escalation
        return "\n".join((*asked.details, *(() if self.view.in_the_way else asked.objection_lines()))) if asked else ""

    @property
    def artifacts(self) -> list[str]:
        return self.project.store.artifact_names(self.task.id)

    @cached_property
    def grid(self) -> Grid:
        return Grid.of(self.task)

    def output_of(self, gate: GateResult) -> str:
        content = gate.log and self.project.store.artifact(self.task.id, gate.log)
        return content[-_GATE_OUTPUT_BYTES:].decode(errors="replace").replace("\r\n", "\n") if content else ""

    @property
    def log(self) -> list[LogEntry]:
        return self.project.host.task_log(self.task.id).last(_LOG_ENTRIES)

    @cached_property
    def _history(self) -> list[events.Event]:
        return list(map(_as_event, self.project.store.events(self.task.id)))

    @property
    def timeline(self) -> list[TimelineEntry]:
        return timeline(self._history, self.project.store.inbox.of_task(self.task.id))

    @cached_property
    def last_seen(self) -> SeenCommit | None:
        operator = self.project.operator
        shown = self.project.store.last_seen.before(self.task.id, operator, self.task.head or "")
        return last_look(shown, self._history, operator)

    @cached_property
    def diff_version(self) -> str:
        shown = (
            self.task.head,
            self.last_seen,
            self.only_new,
            self.only_resolution,
            self.view.findings,
            self.sections,
            self.view.dismissable,
            self.view.resolution,
            self.unchecked,
        )
        return hashlib.sha256(ascii(shown).encode()).hexdigest()[:16]

    @cached_property
    def diff(self) -> AnnotatedDiff | None:
        """None if there is no change yet, or git no longer has its commits."""
        private_git, change = self.project.private_git, self.task.change
        if change is None:
            return None
        try:
            self.project.host.fetch_branch(self.task)
            old = self._old_side(change.base)
            files = diffs.between(private_git, old, change.head)
        except (GitError, ForgeUnavailable, ForgeRefused):
            return None
        if old != change.base:
            # The old side is an agent's work here, so it has no say in which files are folded away as generated.
            generated = {file.path for file in change.classification.files if file.exempt == "generated"}
            files = tuple(replace(file, generated=file.path in generated) for file in files)
        return AnnotatedDiff.of(old, change.head, files, self._still_placed, self.unchecked)

    def _old_side(self, base: str) -> str:
        if self.only_new and (seen := self.last_seen):
            # Against the old commit itself, a round that undid the base's newer work would seem to change nothing.
            return seen.head if seen.base == base else on_present_base(self.project, self.task, seen.base, seen.head)
        return before_resolution(self.project, self.task) if self.only_resolution else base


def _as_event(row: dict[str, object]) -> events.Event:
    event: events.Event = getattr(events, str(row["kind"])).model_validate(row["payload"])
    return event.but(actor=row["actor"], at=datetime.fromisoformat(str(row["at"])).timestamp())
