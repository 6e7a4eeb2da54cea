"""Computes a review's verdict from its findings and criteria. No reviewer's own status is taken on trust."""

from orchestrator.domain.findings import Finding, Ledger
from orchestrator.domain.panels import Answer, Panel, Verdict
from orchestrator.domain.reports import CriterionAnswer


def verdict(panel: Panel, ledger: Ledger) -> Verdict:
    answers = panel.answers.values()
    if any(_blocks_outright(answer, ledger) for answer in answers):
        return "block"
    if (
        confirmed_blockers(panel, ledger)
        or unmet(panel)
        or any(_requests_changes_for_warnings(answer, ledger) for answer in answers)
    ):
        return "request_changes"
    # Check for missing answers before old blockers. One that nobody has looked at in this round may well be fixed, so
    # it is no reason for another round.
    if not all(
        assignment.key in panel.answers and panel.answers[assignment.key].complete for assignment in panel.assignments
    ):
        return "incomplete"
    return "request_changes" if any(finding.blocks for finding in ledger) else "approve"


def confirmed_blockers(panel: Panel, ledger: Ledger) -> list[Finding]:
    """The open blockers that a reviewer of this panel raised or still saw."""
    seen = {finding.id for answer in panel.answers.values() for finding in _reasons(answer, ledger)}
    return [finding for finding in ledger if finding.blocks and finding.id in seen]


def unmet(panel: Panel) -> list[CriterionAnswer]:
    reports = (answer.report for answer in panel.answers.values() if answer.report)
    return [criterion for report in reports for criterion in report.criteria if not criterion.met]


def _reasons(answer: Answer, ledger: Ledger) -> list[Finding]:
    """The findings that this reviewer raised or still saw."""
    prior = (answer.report.prior if answer.report else None) or ()
    ids = {*(answer.filed or ()), *(entry.id for entry in prior if entry.persists)}
    return [finding for finding in ledger if finding.id in ids]


def _blocks_outright(answer: Answer, ledger: Ledger) -> bool:
    """A `block` stands until every blocker behind it has been overruled."""
    if answer.report is None or answer.report.status != "block":
        return False
    blockers = [finding for finding in _reasons(answer, ledger) if finding.is_serious]
    return not blockers or any(finding.is_open for finding in blockers)


def _requests_changes_for_warnings(answer: Answer, ledger: Ledger) -> bool:
    """Whether the reviewer asked for changes over warnings alone, and one of them is still open."""
    if answer.report is None or answer.report.status != "request_changes":
        return False
    reasons = _reasons(answer, ledger)
    return not any(f.is_serious for f in reasons) and any(f.is_open and f.severity == "warning" for f in reasons)
