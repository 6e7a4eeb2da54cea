"""Findings that run: when their scripts are run, and when one sends a round back before its review."""

from orchestrator.domain import events
from orchestrator.domain.findings import Finding
from orchestrator.domain.subjects import S, Subject
from orchestrator.domain.text import one_line
from orchestrator.review import scripts


def are_due(subject: Subject) -> bool:
    return subject.rules.evidence.enabled and bool(scripts.due(subject.findings, subject.round))


def record(subject: S, event: events.ScriptsRan | events.StepFailed) -> S:
    """A step that fails has shown nothing, for a finding or against it."""
    results = event.results if isinstance(event, events.ScriptsRan) else ()
    why_not = one_line(event.failure.message, 300) if isinstance(event, events.StepFailed) else "it was passed over"
    head = subject.current_change.head
    return subject.but(findings=scripts.record(subject.findings, results, subject.round, head, why_not))


def skip(subject: S) -> S:
    """In place of running them."""
    if subject.rules.evidence.enabled:
        return subject
    return subject.but(findings=scripts.forget_older_runs(subject.findings, subject.current_change.head))


def unfixed(subject: Subject) -> list[Finding]:
    """The blockers that the head is known not to fix, and about which a reviewer has nothing else to decide.

    It has something if the implementer disputes one, or if it is about the task or the design, on which the operator
    may have spoken since.
    """
    if not subject.rules.evidence.enabled:
        return []
    return [
        finding
        for finding in subject.findings
        if finding.state == "open" and finding.is_serious and finding.category == "IMPL_ERROR" and finding.still_fails
    ]
