"""A subject is what steps, findings and events belong to: a task, or a standalone review."""

from abc import abstractmethod
from typing import TypeVar

from orchestrator.domain.changes import Change, GateResult
from orchestrator.domain.evidence import Evidence
from orchestrator.domain.findings import Ledger
from orchestrator.domain.model import Model
from orchestrator.domain.panels import Panel, Rules, Verdict
from orchestrator.domain.reports import StaleClaim
from orchestrator.domain.runs import Refusal, Usage
from orchestrator.domain.specs import TaskSpec
from orchestrator.domain.steps import Step
from orchestrator.domain.waiting import Delay, Status, WaitingFor


class ReviewId(Model):
    """Reviews are numbered apart from tasks. A type of its own keeps one from being taken for a task's number."""

    number: int


SubjectId = int | ReviewId
"""A plain number is a task's."""


def subject_key(subject_id: SubjectId) -> str:
    """Its name in the store, the audit log and git's refs."""
    return f"review-{subject_id.number}" if isinstance(subject_id, ReviewId) else f"task-{subject_id}"


class Subject(Model):
    id: SubjectId
    spec: TaskSpec
    base_branch: str
    round: int = 0
    rules: Rules = Rules()
    epoch: int = 0
    """Goes up with each round and each operator's answer. The steps of one epoch share one copy of the config."""
    epoch_began_at: float = 0.0
    pending: tuple[Step, ...] = ()
    """The steps that have been asked for and have not ended."""
    steps_issued: int = 0
    delay: Delay | None = None

    change: Change | None = None
    gates: tuple[GateResult, ...] = ()
    evidence: Evidence | None = None
    """The latest, which may be of an earlier commit. `current_evidence` is the head's."""
    panel: Panel | None = None
    findings: Ledger = ()
    verdict: Verdict | None = None
    stale_claims: tuple[StaleClaim, ...] = ()
    """What reviewers say that the change makes untrue in the docs."""
    review_flags: tuple[str, ...] = ()
    """The reviewers' `risk_review_flags`. These and `stale_claims` accumulate until the next full review."""

    refusals: tuple[Refusal, ...] = ()
    usage: Usage = Usage()
    budget_from: Usage = Usage()
    """What it had used when it was last granted another budget."""

    @property
    @abstractmethod
    def status(self) -> Status: ...

    @property
    @abstractmethod
    def waiting_for(self) -> WaitingFor | None: ...

    @property
    @abstractmethod
    def branch(self) -> str: ...

    @property
    def number(self) -> int:
        """The task number that agents are given. It is 0 for a standalone review."""
        return self.id if isinstance(self.id, int) else 0

    @property
    def has_work(self) -> bool:
        """Whether it needs a supervisor."""
        return bool(self.pending)

    @property
    def head(self) -> str | None:
        return self.change.head if self.change else None

    @property
    def current_evidence(self) -> Evidence | None:
        return self.evidence if self.evidence and self.evidence.head == self.head else None

    @property
    def current_change(self) -> Change:
        """The committed change, for code that only runs once there is one."""
        assert self.change is not None, f"{subject_key(self.id)} has no change"
        return self.change


S = TypeVar("S", bound=Subject)
"""For a rule that works on either kind of subject, and returns the kind that it was given."""
