"""Matches new findings to suppressions, the standing rules that dismiss a finding in every change.

Matching is strict. A missed match only costs the operator another dismissal, but a false one hides a defect.
"""

from collections.abc import Sequence

from orchestrator.domain.findings import PERMISSION_VIOLATION, Observation
from orchestrator.domain.reports import SEVERITIES
from orchestrator.domain.suppressions import Suppression
from orchestrator.review.ledger import same_defect


def mark_suppressed(observations: Sequence[Observation], rules: Sequence[Suppression]) -> tuple[Observation, ...]:
    """The observations, each marked with the first suppression that covers it, if any does."""
    return tuple(
        seen.but(overruled_by=next((rule.overruling for rule in rules if _covers(rule, seen)), None))
        for seen in observations
    )


def _covers(rule: Suppression, seen: Observation) -> bool:
    if (
        seen.new_evidence
        or seen.defect == PERMISSION_VIOLATION
        or _severity_rank(seen) > max(map(_severity_rank, rule.reports))
    ):
        return False
    return any(same_defect(seen, known) or _same_words(seen, known) for known in rule.reports)


def _severity_rank(report: Observation) -> int:
    return -SEVERITIES.index("blocking" if report.category != "IMPL_ERROR" else report.severity)


def _same_words(one: Observation, other: Observation) -> bool:
    """In another change the evidence differs, so only the claim is compared."""
    is_elsewhere = one.file is None or one.file != other.file or (one.symbol and other.symbol not in (None, one.symbol))
    return not is_elsewhere and one.issue.casefold().split() == other.issue.casefold().split()
