"""The reviewers of one frozen commit, and what each has answered."""

from typing import Literal

from pydantic import Field

from orchestrator.domain.changes import Risk, Trigger
from orchestrator.domain.findings import Ledger, Observation
from orchestrator.domain.model import Model
from orchestrator.domain.reports import ReviewerReport
from orchestrator.domain.runs import Failure

Verdict = Literal["approve", "request_changes", "block", "incomplete"]


class Reviewer(Model):
    name: str
    min_risk: Risk | None = None
    triggers: tuple[Trigger, ...] = ()
    two_pass: bool | None = None
    """None leaves it to the risk."""


class Rules(Model):
    """The part of the config that decisions depend on."""

    rounds: int = 3
    repairs: int = 3
    reviewers: tuple[Reviewer, ...] = (Reviewer(name="general"),)
    verify: bool = False
    group_lines: int = 1500
    veto_window: float | None = None
    """Set under the merge policy `auto`."""


class Assignment(Model):
    """One reviewer's share of a review."""

    reviewer: str
    files: tuple[str, ...]
    """What its coverage must name."""
    findings: tuple[str, ...] = ()
    """The open findings that it is asked about."""
    part: int = 1
    parts: int = 1
    two_pass: bool = False

    @property
    def key(self) -> str:
        return self.reviewer if self.parts == 1 else f"{self.reviewer}.{self.part}"


Signal = Literal["fix_cluster", "hotspot", "prior_overlap"]


class RuleFile(Model):
    path: str
    bytes: int
    truncated: bool = False


class Briefing(Model):
    """What code chose to put before one seat, besides the change."""

    domains: tuple[str, ...] = ()
    rule_files: tuple[RuleFile, ...] = ()
    signals: tuple[Signal, ...] = ()
    large_files: tuple[str, ...] = ()


class Answer(Model):
    """What came of one seat: a report, or the failure that there was instead."""

    report: ReviewerReport | None = None
    observations: tuple[Observation, ...] = ()
    uncovered: tuple[str, ...] = ()
    failure: Failure | None = None
    briefing: Briefing = Briefing()
    filed: tuple[str, ...] | None = None
    """The ledger's ids for its observations, once they have been entered."""

    @property
    def complete(self) -> bool:
        return self.report is not None and self.failure is None and not self.uncovered


class Baseline(Model):
    """What the last complete, full review saw. A delta review can lean on it."""

    files: tuple[str, ...]
    reviewers: tuple[str, ...]


class Panel(Model):
    round: int
    base: str
    head: str
    assignments: tuple[Assignment, ...]
    since: str | None = None
    """For a delta review, the commit reviewed before."""
    confirmation: tuple[Assignment, ...] = ()
    """The full review that must follow if this delta review approves."""
    baseline: Baseline | None = None
    """The earlier full review that this delta review leans on."""
    has_gaps: bool = False
    """Some file outside this delta has yet to be read by one of its reviewers."""
    before: Ledger = ()
    """The ledger as the round's reviewers are shown it: without each other's findings."""
    answers: dict[str, Answer] = Field(default_factory=dict)
    retried: tuple[str, ...] = ()
    to_verify: tuple[str, ...] = ()
    """New blockers that no verifier has been asked about yet."""
