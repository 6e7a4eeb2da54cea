"""The ledger: every finding raised on a change, across all rounds.

An observation is one reviewer's report of a defect, and a finding gathers all observations of the same defect. No
finding is ever removed. A blocking one closes only when a reviewer, the verifier or the operator says so.
"""

from collections.abc import Mapping, Sequence

from orchestrator.domain.findings import Finding, FindingState, Ledger, Observation, Remark, most_severe, suppression_of
from orchestrator.domain.reports import SEVERITIES, Dispute, PriorAnswer
from orchestrator.review.similarity import group


def add_observations(ledger: Ledger, observations: Sequence[Observation]) -> tuple[Ledger, list[str]]:
    """Add a round's observations. Returns the id of the finding that each became or joined."""
    findings = {finding.id: finding for finding in ledger}
    ids = [""] * len(observations)
    for members in _groups(observations):
        reports = [observations[index] for index in members]
        earlier = next((match for report in reports if (match := _find_earlier(report, ledger))), None)
        name = earlier.id if earlier else f"F{len(findings) + 1}"
        findings[name] = _apply_suppressions(
            _raised_again(findings[name], reports) if earlier else _new(name, reports), reports
        )
        for index in members:
            ids[index] = name
    return tuple(findings.values()), ids


def _apply_suppressions(finding: Finding, reports: Sequence[Observation]) -> Finding:
    """Dismiss a finding that a suppression covers. Reopen it if it is raised again and is no longer covered."""
    found = suppression_of(reports)
    if found is None:
        is_back = finding.rule and not all(report.retracted for report in reports)
        return finding.but(state="open", rule=None) if is_back else finding
    if not finding.is_open or (finding.is_serious and not any(report.stops_approval for report in reports)):
        return finding
    remark = Remark(round=reports[0].round, by=found.by, says="dismissed", text=found.words)
    return finding.noting(remark, "dismissed").but(rule=found.id)


def same_defect(one: Observation, other: Observation) -> bool:
    """Whether two observations have the same file and either the same defect class and symbol, or the same words."""
    if one.file != other.file:
        return False
    if one.file and one.defect and one.symbol and (one.defect, one.symbol) == (other.defect, other.symbol):
        return True
    return (one.issue, one.evidence, one.symbol) == (other.issue, other.evidence, other.symbol)


def _groups(observations: Sequence[Observation]) -> list[list[int]]:
    """Group the observations that describe one defect. Two from the same reviewer are never grouped."""

    def may_join(first: int, second: int) -> bool:
        one, other = observations[first], observations[second]
        return one.reviewer != other.reviewer and _overlap(one, other)

    merged: list[list[int]] = []
    for members in group([observation.issue for observation in observations], may_join):
        reviewers = {observations[index].reviewer for index in members}
        for earlier in merged:
            apart = all(observations[index].reviewer not in reviewers for index in earlier)
            if apart and any(same_defect(observations[a], observations[b]) for a in earlier for b in members):
                earlier += members
                break
        else:
            merged.append(list(members))
    return merged


def _overlap(one: Observation, other: Observation) -> bool:
    if one.file is None or other.file is None:
        return True
    if one.file != other.file or one.line is None or other.line is None:
        return one.file == other.file
    return one.line <= (other.end_line or other.line) and other.line <= (one.end_line or one.line)


def _find_earlier(report: Observation, ledger: Ledger) -> Finding | None:
    """The finding in the ledger that this one repeats."""
    # A new blocker never joins a dismissed nit, because it would be dismissed along with it.
    known = [f for f in ledger if f.state != "dismissed" or f.is_serious or not report.stops_approval]
    # A reviewer may repeat a finding by its id. But models also number new findings F1, F2, so an id counts only in the
    # same file, and not once that finding is fixed or withdrawn.
    by_id = (f for f in known if (f.id, f.file) == (report.id, report.file) and f.state not in ("fixed", "withdrawn"))
    alike = [f for f in known if any(same_defect(report, earlier) for earlier in f.reports)]
    alike.sort(key=lambda f: (all(earlier.issue != report.issue for earlier in f.reports), not f.is_open))
    return next(by_id, None) or next(iter(alike), None)


def _new(name: str, reports: Sequence[Observation]) -> Finding:
    active = [report for report in reports if not report.retracted]
    anchored = min(reports, key=lambda report: (report.file is None, report.line is None))
    return Finding(
        id=name,
        state="open" if active else "withdrawn",
        severity=min((report.severity for report in active or reports), key=SEVERITIES.index),
        category=most_severe(reports).category,
        file=anchored.file,
        line=anchored.line,
        reports=tuple(reports),
    )


def _raised_again(finding: Finding, reports: Sequence[Observation]) -> Finding:
    """Add new observations to an existing finding. It never becomes less severe."""
    again = _new(finding.id, reports)
    finding = finding.but(reports=(*finding.reports, *reports))
    if not again.is_open:
        return finding
    finding = finding.but(
        severity=min(finding.severity, again.severity, key=SEVERITIES.index),
        category=finding.category if again.category == "IMPL_ERROR" else again.category,
        line=again.line if again.file == finding.file and again.line else finding.line,
    )
    with_evidence = next((report for report in reports if report.new_evidence), None)
    if finding.state == "dismissed" and with_evidence:
        remark = Remark(
            round=with_evidence.round,
            by=with_evidence.reviewer,
            says="new_evidence",
            text=with_evidence.new_evidence or "",
        )
        return finding.noting(remark, "disputed")
    return finding.but(state="open") if finding.state in ("fixed", "withdrawn", "refuted") else finding


def apply_answers(before: Finding, now: Finding, answers: Mapping[str, PriorAnswer], round: int) -> Finding:
    """Update a finding that was open before this round, from each reviewer's answer about it.

    It stays open if any reviewer still sees it or raises it again: one `still_present` outweighs two `fixed`. This is
    safe to call again when a late answer arrives.
    """
    if now.state in ("dismissed", "refuted"):
        return now
    for reviewer, answer in answers.items():
        remark = Remark(round=round, by=reviewer, says=answer.state, text=answer.evidence or "")
        if remark not in now.remarks:
            now = now.noting(remark, now.state)
        if answer.state == "moved" and answer.file:
            now = now.but(file=answer.file, line=answer.line)
    raised_again = any(report.round == round and not report.retracted for report in now.reports)
    if raised_again or any(answer.persists for answer in answers.values()):
        return now.but(state=before.state, survived=before.survived + 1)
    if not answers:
        return now
    closed: FindingState = "fixed" if any(a.state == "fixed" for a in answers.values()) else "withdrawn"
    return now.but(state=closed)


def add_remark(ledger: Ledger, name: str, remark: Remark, state: FindingState) -> Ledger:
    return tuple(finding.noting(remark, state) if finding.id == name else finding for finding in ledger)


def dispute(ledger: Ledger, disputes: Sequence[Dispute], round: int) -> Ledger:
    for entry in disputes:
        if any(finding.id == entry.finding and finding.is_open for finding in ledger):
            remark = Remark(round=round, by="implementer", says="disputed", text=entry.evidence)
            ledger = add_remark(ledger, entry.finding, remark, "disputed")
    return ledger


def reset_open_findings(ledger: Ledger) -> Ledger:
    """Clear the open findings' disputes and counts of rounds survived, when the operator says to try again."""
    return tuple(finding.but(state="open", survived=0) if finding.is_open else finding for finding in ledger)


def ranked(ledger: Ledger) -> list[Finding]:
    """Sort for display: nits last; then open before closed, blockers first, and those seen by more reviewers first."""
    return sorted(ledger, key=lambda f: (f.severity == "nit", not f.is_open, not f.is_serious, -len(f.found_by)))
