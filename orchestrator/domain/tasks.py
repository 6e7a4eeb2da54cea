"""A task: all that the rule book knows about one piece of work."""

from typing import Literal, Self

from orchestrator.domain.changes import Change, GateResult
from orchestrator.domain.findings import Ledger
from orchestrator.domain.forge import Feedback, PullRequestRef, Reply, Source
from orchestrator.domain.model import Model
from orchestrator.domain.panels import Panel, Rules, Verdict
from orchestrator.domain.plans import PlannerReport
from orchestrator.domain.reports import ImplementerReport, StaleClaim
from orchestrator.domain.runs import Refusal, Usage
from orchestrator.domain.steps import Approval, Step, Work

Phase = Literal[
    "queued", "planning", "implementing", "checking", "reviewing", "publishing", "ci", "triage", "veto", "approval",
    "merging", "escalated", "taken", "done", "cancelled",
]  # fmt: skip
Status = Literal["queued", "in_progress", "in_review", "escalated", "done", "cancelled"]
WaitingFor = Literal[
    "approval", "ci", "veto", "merge", "dependency", "provider", "forge", "budget", "operator", "handback", "worker",
]  # fmt: skip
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


class Criterion(Model):
    id: str
    text: str
    manual: bool = False
    """Only a person can check it."""


class Deliverable(Model):
    path: str
    command: str | None = None
    """Makes it again."""


class TaskSpec(Model):
    """What was asked for."""

    title: str
    text: str
    criteria: tuple[Criterion, ...]
    labels: tuple[str, ...] = ()
    deliverables: tuple[Deliverable, ...] = ()

    @property
    def judged(self) -> tuple[Criterion, ...]:
        """The criteria that reviewers answer."""
        return tuple(criterion for criterion in self.criteria if not criterion.manual)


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


class Delay(Model):
    """Why work that is ready has not started."""

    waiting_for: WaitingFor | None
    reason: str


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


class Task(Model):
    id: int
    brief: TaskSpec
    base_branch: str
    role: Literal["implementer", "gardener"] = "implementer"
    priority: int = 0
    after: tuple[int, ...] = ()
    delay: Delay | None = None

    source: Source | None = None
    """None for a task that merges into the local repository."""
    pull: PullRequestRef | None = None
    feedback: tuple[Feedback, ...] = ()
    replies: tuple[Reply, ...] = ()

    phase: Phase = "queued"
    round: int = 0
    rules: Rules = Rules()
    epoch: int = 0
    """Names the frozen config. A new round or an operator's answer starts a new one."""
    pending: tuple[Step, ...] = ()
    steps_issued: int = 0

    plan: PlannerReport | None = None
    plan_problem: str | None = None
    """Why it went on with no plan."""
    part_of: int | None = None
    parts: tuple[int, ...] = ()
    """The tasks that it was split into. It is done when they are."""

    change: Change | None = None
    claims: ImplementerReport | None = None
    gates: tuple[GateResult, ...] = ()
    passed_trees: tuple[str, ...] = ()
    rejected_trees: tuple[str, ...] = ()
    waived: tuple[tuple[str, str], ...] = ()
    """Protected paths, each with the exact contents that the operator accepted."""
    catch_up: str | None = None
    """A newer base commit that the next round must merge in."""
    hands: Takeover | None = None

    panel: Panel | None = None
    findings: Ledger = ()
    verdict: Verdict | None = None

    rejections: int = 0
    repairs: int = 0
    setbacks: tuple[FailedRound, ...] = ()
    notes: tuple[Note, ...] = ()
    escalation: Escalation | None = None
    override: str | None = None
    """The escalation that an operator accepted to bring this head to the approval gate."""

    stale_claims: tuple[StaleClaim, ...] = ()
    """What reviewers say that the change makes untrue in the docs."""
    review_flags: tuple[str, ...] = ()
    """Their `risk_review_flags`. Both gather from the last full review on."""

    held: bool = False
    """The operator wants to approve it in person, whatever the policy."""
    approval: Approval | None = None
    merge_problem: str | None = None
    merged: str | None = None
    refusals: tuple[Refusal, ...] = ()
    usage: Usage = Usage()
    budget_from: Usage = Usage()
    """What it had used when the operator last granted it another budget."""

    @property
    def number(self) -> int:
        """As agents are told it: 0 for a review that belongs to no task."""
        return max(self.id, 0)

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
        return FIXES_BASE in self.brief.labels

    def marked_as_fix(self) -> Self:
        return self.but(brief=self.brief.but(labels=tuple(dict.fromkeys((*self.brief.labels, FIXES_BASE)))))

    @property
    def branch(self) -> str:
        return f"agent/task-{self.id}"

    @property
    def head(self) -> str | None:
        return self.change.head if self.change else None

    @property
    def frozen(self) -> Change:
        """The change under judgement, for code that only runs once there is one."""
        assert self.change is not None, f"task {self.id} has no change in phase {self.phase}"
        return self.change

    @property
    def hosted(self) -> Source:
        assert self.source is not None, f"task {self.id} is not on a forge"
        return self.source

    @property
    def proposal(self) -> PullRequestRef:
        assert self.pull is not None, f"task {self.id} has no pull request in phase {self.phase}"
        return self.pull

    @property
    def in_hand(self) -> Takeover:
        assert self.hands is not None, f"task {self.id} has not been taken"
        return self.hands

    @property
    def handed_back(self) -> Handover | None:
        """Where the next round must start."""
        return self.hands.work if self.hands and self.hands.back_in else None

    @property
    def passed_gates(self) -> bool:
        return self.change is not None and self.change.tree in self.passed_trees
