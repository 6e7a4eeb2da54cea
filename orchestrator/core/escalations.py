"""Builds questions for the operator: what is in the way, what was tried, and which answers apply."""

from collections.abc import Iterable, Sequence

from orchestrator.core.transitions import enter
from orchestrator.domain import states
from orchestrator.domain.approvals import Approval
from orchestrator.domain.escalations import Escalation, EscalationKind, Objection, Option, RedBase, Statement
from orchestrator.domain.findings import Finding
from orchestrator.domain.forge import StalledIssue
from orchestrator.domain.rounds import ToTakeIn
from orchestrator.domain.runs import Failure, FailureKind
from orchestrator.domain.steps import ImplementStep, Work
from orchestrator.domain.tasks import Task
from orchestrator.domain.text import one_line

ABOUT_THE_REVIEW: tuple[EscalationKind, ...] = (
    "max_rounds", "non_converging", "disputed_finding", "spec_error", "arch_error", "review_blocked",
)  # fmt: skip
ABOUT_THE_PLAN: tuple[EscalationKind, ...] = ("plan_approval", "already_done", "split")
_ACCEPTABLE: tuple[EscalationKind, ...] = (*ABOUT_THE_REVIEW, "malformed_report", "incomplete_review")
KIND_OF_FAILURE: dict[FailureKind, EscalationKind] = {
    "auth": "environment",
    "environment": "environment",
    "budget": "budget",
    "malformed": "malformed_report",
    "timeout": "step_timeout",
    "limit": "step_failed",
    "transient": "step_failed",
    "context": "step_failed",
    "crash": "step_failed",
    "too_large": "step_failed",
}
_FAILURE_WORDS: dict[FailureKind, str] = {
    "auth": "could not sign in",
    "environment": "could not run",
    "budget": "cannot go on",
    "malformed": "gave no usable reply",
    "timeout": "ran out of time",
    "limit": "met a usage limit",
    "transient": "kept meeting provider errors",
    "context": "ran out of context",
    "crash": "failed",
    "too_large": "failed",
}
MAX_LISTED = 5
"""How many objections, and how many failed rounds, an escalation spells out."""


def escalate(
    task: Task,
    kind: EscalationKind,
    problem: str,
    *details: str,
    question: str | None = None,
    objections: Sequence[Objection] = (),
    redo: Sequence[Work] = (),
    red_base: RedBase | None = None,
    cancelled: tuple[int, ...] = (),
    stalled: tuple[StalledIssue, ...] = (),
    options: tuple[Option, ...] = (),
    to_take_in: ToTakeIn | None = None,
    approval: Approval | None = None,
    merge_problem: str | None = None,
) -> Task:
    """Stop the task and ask. The arguments are the fields of `Escalation` and of `states.Escalated`."""
    escalation = Escalation(
        kind=kind,
        problem=problem,
        question=question,
        details=details,
        objections=tuple(objections[:MAX_LISTED]),
        more_objections=len(objections[MAX_LISTED:]),
        history=tuple(failed.but(detail=one_line(failed.detail, 160)) for failed in task.failed_rounds[-MAX_LISTED:]),
        earlier_rounds=len(task.failed_rounds[:-MAX_LISTED]),
        options=options or (("retry", "fix", "cancel") if red_base else _options(task, kind, redo)),
        redo=tuple(redo),
        red_base=red_base,
        cancelled=cancelled,
        stalled=stalled,
    )
    state = states.Escalated(
        escalation=escalation,
        to_take_in=to_take_in or task.to_take_in,
        override=task.override,
        approval=approval,
        merge_problem=merge_problem,
    )
    return enter(task, state)


def _options(task: Task, kind: EscalationKind, redo: Sequence[Work]) -> tuple[Option, ...]:
    # After a failed implement step, the head is still the last round's, and the work done since is unchecked.
    is_checked = task.passed_gates and not any(isinstance(work, ImplementStep) for work in redo)
    if kind in ("protected_path", *ABOUT_THE_PLAN) or (kind in _ACCEPTABLE and is_checked):
        return ("retry", "accept", "cancel")
    return ("retry", "cancel")


def needs_words(escalation: Escalation, option: Option) -> bool:
    """Whether the answer must come with a message. Without one, an agent would be paid to ask its question again."""
    return (escalation.kind, option) == ("needs_human", "retry")


def describe_failure(who: str, failure: Failure) -> str:
    return f"{who} {_FAILURE_WORDS[failure.kind]}: {one_line(failure.message, 700)}"


def headline(finding: Finding) -> str:
    place = f" {one_line(finding.place)}" if finding.place else ""
    return f"{finding.id}{place}: {one_line(finding.issue)}"


def as_objections(findings: Iterable[Finding]) -> list[Objection]:
    return [Objection(text=headline(finding), statements=_last_statements(finding)) for finding in findings]


def _last_statements(finding: Finding) -> tuple[Statement, ...]:
    said = {report.reviewer: report.evidence for report in finding.reports}
    said |= {remark.by: remark.text for remark in finding.remarks if remark.text}
    return tuple(Statement(by=who, text=one_line(text, 300)) for who, text in said.items())
