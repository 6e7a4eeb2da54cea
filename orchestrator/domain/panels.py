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
    """None means two passes only for a change of critical risk."""


class EvidenceRules(Model):
    enabled: bool = False
    has_test_gate: bool = False
    """False also if evidence is not enabled."""
    has_tester: bool = False
    """False also if there is no test gate to run its tests."""
    required: bool = False


class Rules(Model):
    """The part of the config that decisions depend on."""

    rounds: int = 3
    repairs: int = 3
    reviewers: tuple[Reviewer, ...] = (Reviewer(name="general"),)
    verify: bool = False
    group_lines: int = 1500
    veto_window: float | None = None
    """In seconds. Set only under the merge policy `auto`."""
    evidence: EvidenceRules = EvidenceRules()
    gates: str | None = None
    """A digest of the gates, and of the workspace that they run in."""


class Assignment(Model):
    """One reviewer's share of a review."""

    reviewer: str
    files: tuple[str, ...]
    """The files that the reviewer must report having read."""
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
    """What a reviewer was given to read, besides the change."""

    domains: tuple[str, ...] = ()
    rule_files: tuple[RuleFile, ...] = ()
    signals: tuple[Signal, ...] = ()
    large_files: tuple[str, ...] = ()


class Answer(Model):
    """The outcome of one assignment: a report, or a failure."""

    report: ReviewerReport | None = None
    observations: tuple[Observation, ...] = ()
    uncovered: tuple[str, ...] = ()
    opened_checkout: bool | None = None
    """Whether its tools showed it any file of the checkout. None if its harness does not tell us."""
    failure: Failure | None = None
    briefing: Briefing = Briefing()
    filed: tuple[str, ...] | None = None
    """The ledger's ids for its observations, once they have been entered."""

    @property
    def complete(self) -> bool:
        return self.report is not None and self.failure is None and not self.uncovered

    @property
    def is_shallow(self) -> bool:
        return self.opened_checkout is False


class Baseline(Model):
    """What the last complete, full review covered. A delta review within it needs no full review to follow."""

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
    """The earlier full review that covers the files outside this delta review."""
    has_gaps: bool = False
    """Some file outside this delta has yet to be read by one of its reviewers."""
    before: Ledger = ()
    """The ledger as the round's reviewers are shown it: without each other's findings."""
    answers: dict[str, Answer] = Field(default_factory=dict)
    retried: tuple[str, ...] = ()
    to_verify: tuple[str, ...] = ()
    """New blockers that no verifier has been asked about yet."""
