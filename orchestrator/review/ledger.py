"""The ledger: every finding raised on a change, across all rounds.

An observation is one reviewer's report of a defect, and a finding gathers all observations of the same defect. No
finding is ever removed. A blocking one closes only when a reviewer, the verifier or the operator says so.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import product

from orchestrator.domain.findings import Finding, FindingState, Ledger, Observation, Remark, most_severe, suppression_of
from orchestrator.domain.reports import SEVERITIES, Dispute, PriorAnswer
from orchestrator.review import scripts
from orchestrator.review.similarity import group

DefectKey = tuple[str | None, ...]
_LARGEST_BATCH = 80
_NAME = re.compile(r"[\w$]+")


def add_observations(ledger: Ledger, observations: Sequence[Observation]) -> tuple[Ledger, list[str]]:
    """Add a round's observations. Returns the id of the finding that each became or joined."""
    findings = {finding.id: finding for finding in ledger}
    ids = [""] * len(observations)
    known = _Earlier(ledger)
    # A new blocker never joins a dismissed nit, because it would be dismissed along with it.
    known_to_blockers = _Earlier(f for f in ledger if f.state != "dismissed" or f.is_serious)
    for members in _groups(observations):
        reports = [observations[index] for index in members]
        matches = ((known_to_blockers if report.stops_approval else known).repeated_by(report) for report in reports)
        earlier = next(filter(None, matches), None)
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
    return not set(defect_keys(one)).isdisjoint(defect_keys(other))


def defect_keys(report: Observation) -> list[DefectKey]:
    """Two observations are of the same defect if they share a key.

    That is the same file, and either the same defect class and symbol, or the same words.
    """
    by_words = (report.file, report.issue, report.evidence, report.symbol)
    is_named = report.file and report.defect and report.symbol
    return [by_words, (report.file, report.defect, report.symbol)] if is_named else [by_words]


def _groups(observations: Sequence[Observation]) -> list[list[int]]:
    """Group the observations that describe one defect. Two from the same reviewer are never grouped."""
    merged: list[list[int]] = []
    with_key: dict[DefectKey, list[int]] = defaultdict(list)
    # A group only gains reviewers. So one that these reviewers could not join need not be tried for them again.
    tried: Counter[tuple[DefectKey, frozenset[str]]] = Counter()

    def first_to_join(key: DefectKey, reviewers: frozenset[str]) -> int:
        while tried[key, reviewers] < len(with_key[key]):
            position = with_key[key][tried[key, reviewers]]
            if reviewers.isdisjoint(observations[index].reviewer for index in merged[position]):
                return position
            tried[key, reviewers] += 1
        return len(merged)

    for members in sorted(found for batch in _batches(observations) for found in _by_wording(observations, batch)):
        reviewers = frozenset(observations[index].reviewer for index in members)
        keys = {key for index in members for key in defect_keys(observations[index])}
        position = min(first_to_join(key, reviewers) for key in keys)
        if position == len(merged):
            merged.append([])
        merged[position] += members
        for key in keys:
            with_key[key].append(position)
    return merged


def _batches(observations: Sequence[Observation]) -> Iterator[list[int]]:
    """Divide a great many observations into batches of neighbours, because wordings are compared pair by pair.

    A batch ends between two places if it can. Duplicates that land in different batches are, at worst, both shown.
    """
    if len(observations) <= _LARGEST_BATCH:
        yield list(range(len(observations)))
        return
    places = sorted((o.file or "", o.line or 0, o.issue, index) for index, o in enumerate(observations))
    batch: list[int] = []
    for *_, index in places:
        is_due = len(batch) >= _LARGEST_BATCH // 2
        if len(batch) == _LARGEST_BATCH or (is_due and not _overlap(observations[batch[-1]], observations[index])):
            yield sorted(batch)
            batch = []
        batch.append(index)
    yield sorted(batch)


def _by_wording(observations: Sequence[Observation], batch: list[int]) -> list[list[int]]:
    reports = [observations[index] for index in batch]
    symbols = [_bare_name(report.symbol) for report in reports]
    known = set(filter(None, symbols))
    about = [known & {own, *_NAME.findall(f"{r.issue} {r.evidence}")} for r, own in zip(reports, symbols, strict=True)]

    def is_near(a: int, b: int) -> bool:
        """On the same lines of one function; or in two, with one function that both are in or name, as a callee."""
        if symbols[a] == symbols[b]:
            return bool(symbols[a]) and _overlap(reports[a], reports[b])
        return not about[a].isdisjoint(about[b])

    def may_join(a: int, b: int) -> bool:
        return reports[a].reviewer != reports[b].reviewer and (_overlap(reports[a], reports[b]) or is_near(a, b))

    groups = group([report.issue for report in reports], may_join, is_near=is_near)
    return [[batch[member] for member in members] for members in groups]


def _bare_name(symbol: str | None) -> str:
    """`total`, for each of `Cart.total`, `total(items)` and `func (c *Cart) total()`."""
    names = _NAME.findall(re.sub(r"\([^()]*\)|<[^<>]*>", " ", symbol or ""))
    return names[-1] if names else ""


def _overlap(one: Observation, other: Observation) -> bool:
    if one.file is None or other.file is None:
        return True
    if one.file != other.file or one.line is None or other.line is None:
        return one.file == other.file
    return one.line <= (other.end_line or other.line) and other.line <= (one.end_line or one.line)


class _Earlier:
    """The ledger's findings, indexed to find the one that an observation repeats."""

    def __init__(self, findings: Iterable[Finding]) -> None:
        self._findings = sorted(findings, key=lambda finding: not finding.is_open)
        self._by_id = {(f.id, f.file): f for f in self._findings if f.state not in ("fixed", "withdrawn")}
        self._first: dict[tuple[DefectKey, str | None], int] = {}
        for position, finding in enumerate(self._findings):
            keys = {key for report in finding.reports for key in defect_keys(report)}
            for entry in product(keys, {None, *(report.issue for report in finding.reports)}):
                self._first.setdefault(entry, position)

    def repeated_by(self, report: Observation) -> Finding | None:
        """One with the same words is preferred, and then an open one."""
        # A reviewer may repeat a finding by its id. But models also number new findings F1, F2, so an id counts only in
        # the same file, and not once that finding is fixed or withdrawn.
        if report.id and (by_id := self._by_id.get((report.id, report.file))):
            return by_id
        for issue in (report.issue, None):
            if alike := [self._first[key, issue] for key in defect_keys(report) if (key, issue) in self._first]:
                return self._findings[min(alike)]
        return None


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
        scripts=scripts.with_those_of((), reports),
    )


def _raised_again(finding: Finding, reports: Sequence[Observation]) -> Finding:
    """Add new observations to an existing finding. It never becomes less severe."""
    again = _new(finding.id, reports)
    finding = finding.but(reports=(*finding.reports, *reports), scripts=scripts.with_those_of(finding.scripts, reports))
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

    It stays open if any reviewer still sees it or raises it again: one `still_present` outweighs two `fixed`. It also
    stays open while a script reproduces it. This is safe to call again when a late answer arrives.
    """
    if now.state in ("dismissed", "refuted"):
        return now
    for reviewer, answer in answers.items():
        remark = Remark(round=round, by=reviewer, says=answer.state, text=answer.evidence or "")
        if remark not in now.remarks:
            now = now.noting(remark, now.state)
        if answer.state == "moved" and answer.file:
            now = now.but(file=answer.file, line=answer.line)
    now = scripts.withdraw(now, answers, round)
    raised_again = any(report.round == round and not report.retracted for report in now.reports)
    if raised_again or any(answer.persists for answer in answers.values()):
        return now.but(state=before.state, survived=before.survived + 1)
    if not answers:
        return now
    if now.reproduces:
        remark = Remark(
            round=round, by="supervisor", says="kept_open", text="Its script has not stopped reproducing it."
        )
        now = now if remark in now.remarks else now.noting(remark, now.state)
        return now.but(state="open", survived=before.survived + 1)  # Any dispute has had its hearing.
    closed: FindingState = "fixed" if any(a.state == "fixed" for a in answers.values()) else "withdrawn"
    return now.but(state=closed)


def add_remark(ledger: Ledger, name: str, remark: Remark, state: FindingState) -> Ledger:
    return tuple(finding.noting(remark, state) if finding.id == name else finding for finding in ledger)


def dispute(ledger: Ledger, disputes: Sequence[Dispute], round: int) -> Ledger:
    findings = {finding.id: finding for finding in ledger}
    for entry in disputes:
        if (finding := findings.get(entry.finding)) and finding.is_open:
            remark = Remark(round=round, by="implementer", says="disputed", text=entry.evidence)
            findings[finding.id] = finding.noting(remark, "disputed")
    return tuple(findings.values())


def reset_open_findings(ledger: Ledger) -> Ledger:
    """Clear the open findings' disputes and counts of rounds survived, when the operator says to try again."""
    return tuple(finding.but(state="open", survived=0) if finding.is_open else finding for finding in ledger)


def ranked(ledger: Ledger) -> list[Finding]:
    """Sort for display: nits last; then open before closed, blockers first, and those seen by more reviewers first."""
    return sorted(ledger, key=lambda f: (f.severity == "nit", not f.is_open, not f.is_serious, -len(f.found_by)))
