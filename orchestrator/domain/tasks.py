"""A task: all that the rule book knows about one piece of work."""

from typing import Literal, Self

from orchestrator.domain.forge import Feedback, PullRequestRef, Reply, Source
from orchestrator.domain.model import Model
from orchestrator.domain.plans import PlannerReport
from orchestrator.domain.reports import ImplementerReport
from orchestrator.domain.steps import Approval, Work
from orchestrator.domain.subjects import Subject
from orchestrator.domain.waiting import Status, WaitingFor

Phase = Literal[
    "queued", "planning", "implementing", "checking", "reviewing", "publishing", "ci", "triage", "veto", "approval",
    "merging", "escalated", "taken", "done", "cancelled",
]  # fmt: skip
Destination = Literal["branch", "pull_request"]
Option = Literal["retry", "accept", "fix", "cancel"]
EscalationKind = Literal[
    "max_rounds", "non_converging", "disputed_finding", "spec_error", "arch_error", "review_blocked",
    "malformed_report", "incomplete_review", "protected_path", "no_changes", "needs_human",
    "step_failed", "step_timeout", "environment", "budget", "plan_approval", "already_done", "split",
]  # fmt: skip

FIXES_BASE = "fixes-base"
"""The label of a task whose job is to mend a gate that fails on the base."""

_SHOWN_AS: dict[Phase, tuple[Status, WaitingFor | None]] = {
    "queued": ("queued", None),
    "planning": ("in_progress", None),
    "implementing": ("in_progress", None),
    "checking": ("in_progress", None),
    "reviewing": ("in_review", None),
    "publishing": ("in_review", None),
    "ci": ("in_review", "ci"),
    "triage": ("in_review", None),
    "veto": ("in_review", "veto"),
    "approval": ("in_review", "approval"),
    "merging": ("in_review", "merge"),
    "escalated": ("escalated", "operator"),
    "taken": ("in_progress", "handback"),
    "done": ("done", None),
    "cancelled": ("cancelled", None),
}


class RedBase(Model):
    """Gates that fail without the change too."""

    commit: str
    """The newest commit of the base that they have been, or are being, tried on."""
    gates: tuple[str, ...]


class Escalation(Model):
    kind: EscalationKind
    summary: str
    options: tuple[Option, ...]
    redo: tuple[Work, ...] = ()
    """What `retry` runs again in the same round. With none, it starts a new round."""
    red_base: RedBase | None = None
    """If this is set, the task goes on by itself once the base is green."""
    epoch: int | None = None
    """In which it was raised, if the task has gone on to another with no answer."""


class Note(Model):
    """The operator's words. They bind every later round."""

    round: int
    by: str
    text: str
    answers: str | None = None


class FailedRound(Model):
    """Why a round did not reach the approval gate, or did not stay there."""

    round: int
    cause: Literal["gates", "ci", "review", "conflict", "rework", "protected_path", "edit"]
    detail: str


class Handover(Model):
    """All the work on a task, as one commit that passes between the agents and the operator."""

    base: str
    commit: str
    conflicts: tuple[str, ...] = ()
    left_out: tuple[str, ...] = ()


class Takeover(Model):
    """Kept from `take` until a round has frozen what was handed back."""

    by: str = ""
    was_finished: bool = False
    """Whether the implementer had nothing left to do."""
    work: Handover | None = None
    back_in: int | None = None
    """The round that began when it was handed back."""


class Task(Subject):
    id: int
    role: Literal["implementer", "gardener"] = "implementer"
    priority: int = 0
    after: tuple[int, ...] = ()
    source: Source = Source()
    """Where it came from."""
    destination: Destination = "branch"
    """Where it lands."""
    pull: PullRequestRef | None = None
    feedback: tuple[Feedback, ...] = ()
    replies: tuple[Reply, ...] = ()

    phase: Phase = "queued"
    plan: PlannerReport | None = None
    plan_problem: str | None = None
    """Why it went on with no plan."""
    part_of: int | None = None
    parts: tuple[int, ...] = ()
    """The tasks that it was split into. It is done when they are."""

    claims: ImplementerReport | None = None
    passed_trees: tuple[str, ...] = ()
    rejected_trees: tuple[str, ...] = ()
    waived: tuple[tuple[str, str], ...] = ()
    """Protected paths, each with the exact contents that the operator accepted."""
    catch_up: str | None = None
    """A newer base commit that the next round must merge in."""
    takeover: Takeover | None = None

    rejections: int = 0
    repairs: int = 0
    failed_rounds: tuple[FailedRound, ...] = ()
    notes: tuple[Note, ...] = ()
    escalation: Escalation | None = None
    override: str | None = None
    """The escalation that an operator accepted to bring this head to the approval gate."""

    held: bool = False
    """The operator wants to approve it in person, whatever the policy."""
    approval: Approval | None = None
    merge_problem: str | None = None
    merged: str | None = None

    @property
    def on_forge(self) -> bool:
        """Whether it lands through a pull request."""
        return self.destination == "pull_request"

    @property
    def status(self) -> Status:
        return _SHOWN_AS[self.phase][0]

    @property
    def waiting_for(self) -> WaitingFor | None:
        return self.delay.waiting_for if self.delay else _SHOWN_AS[self.phase][1]

    @property
    def is_closed(self) -> bool:
        return self.phase in ("done", "cancelled")

    @property
    def has_work(self) -> bool:
        return self.phase == "queued" or bool(self.pending or self.red_base)

    @property
    def red_base(self) -> RedBase | None:
        return self.escalation.red_base if self.escalation else None

    @property
    def fixes_base(self) -> bool:
        return FIXES_BASE in self.spec.labels

    def marked_as_fix(self) -> Self:
        return self.but(spec=self.spec.but(labels=tuple(dict.fromkeys((*self.spec.labels, FIXES_BASE)))))

    @property
    def branch(self) -> str:
        return f"agent/task-{self.id}"

    @property
    def pull_request(self) -> PullRequestRef:
        assert self.pull is not None, f"task {self.id} has no pull request in phase {self.phase}"
        return self.pull

    @property
    def current_takeover(self) -> Takeover:
        assert self.takeover is not None, f"task {self.id} has not been taken"
        return self.takeover

    @property
    def handed_back(self) -> Handover | None:
        """Where the next round must start."""
        return self.takeover.work if self.takeover and self.takeover.back_in else None

    @property
    def passed_gates(self) -> bool:
        return self.change is not None and self.change.tree in self.passed_trees
