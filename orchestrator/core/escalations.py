"""Questions for the operator: what was tried, what is in the way, and what can be answered."""

from collections.abc import Iterable, Sequence

from orchestrator.domain.findings import Finding
from orchestrator.domain.runs import Failure, FailureKind
from orchestrator.domain.steps import ImplementStep, Work
from orchestrator.domain.tasks import Escalation, EscalationKind, Option, Task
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
}
_TROUBLE: dict[FailureKind, str] = {
    "auth": "could not sign in",
    "environment": "could not run",
    "budget": "cannot go on",
    "malformed": "gave no usable reply",
    "timeout": "ran out of time",
    "limit": "met a usage limit",
    "transient": "kept meeting provider errors",
    "context": "ran out of context",
    "crash": "failed",
}
_MOST_LINES = 5


def escalate(task: Task, kind: EscalationKind, *lines: str, redo: Sequence[Work] = ()) -> Task:
    # If the implementer failed, the head is the last round's, and the work since has had no check.
    judged = task.passed_gates and not any(isinstance(work, ImplementStep) for work in redo)
    options: tuple[Option, ...] = ("retry", "cancel")
    if kind in ("protected_path", *ABOUT_THE_PLAN) or (kind in _ACCEPTABLE and judged):
        options = ("retry", "accept", "cancel")
    summary = "\n".join([*lines, *_history(task)])
    escalation = Escalation(kind=kind, summary=summary, options=options, redo=tuple(redo))
    return task.but(phase="escalated", escalation=escalation, pending=())


def _history(task: Task) -> list[str]:
    lines = [
        f"  round {failed_round.round}: {one_line(failed_round.detail, 160)}" for failed_round in task.failed_rounds
    ]
    earlier = [f"  ({len(lines) - _MOST_LINES} earlier rounds)"] if len(lines) > _MOST_LINES else []
    return ["So far:", *earlier, *lines[-_MOST_LINES:]] if lines else []


def trouble(who: str, failure: Failure) -> str:
    return f"{who} {_TROUBLE[failure.kind]}: {one_line(failure.message, 700)}"


def headline(finding: Finding) -> str:
    place = f" {one_line(finding.place)}" if finding.place else ""
    return f"{finding.id}{place}: {one_line(finding.issue)}"


def arguments(findings: Iterable[Finding]) -> list[str]:
    """Each finding, with the latest that each side has said about it."""
    listed = list(findings)
    lines: list[str] = []
    for finding in listed[:_MOST_LINES]:
        said = {report.reviewer: report.evidence for report in finding.reports}
        said |= {remark.by: remark.text for remark in finding.remarks if remark.text}
        lines += [
            f"  {headline(finding)}",
            *(f"    {who}: {one_line(text, 300)}" for who, text in said.items()),
        ]
    return lines + ([f"  and {len(listed) - _MOST_LINES} more"] if len(listed) > _MOST_LINES else [])
