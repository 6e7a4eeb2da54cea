"""Detects a patch chain: a run of small defensive fixes to the same code, where one refactoring is needed.

This module finds signals in the history, and a reviewer then says whether the fixes share a root cause, since the
signals also fire on a file that is merely busy. The thresholds are starting values, and have not been calibrated.
"""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from orchestrator.domain.changes import Commit
from orchestrator.domain.findings import Finding, Ledger, Observation
from orchestrator.domain.panels import Panel, Signal
from orchestrator.domain.reports import ChainAnswer

_DEFENSIVE = re.compile(r"(fix|guard|prevent|patch|workaround|hotfix)(\([^)]*\))?!?:", re.IGNORECASE)


@dataclass(frozen=True)
class Chain:
    signals: tuple[Signal, ...]
    answers: dict[str, ChainAnswer]

    @property
    def detected(self) -> bool | None:
        """Whether any reviewer found a shared root cause. None if no reviewer has answered."""
        return any(answer.same_root for answer in self.answers.values()) if self.answers else None


def recent_commits(history: Sequence[Commit], files: Collection[str], *, of_a_pull: bool) -> list[Commit]:
    """The latest commits that changed any of these files. More are taken for a pull request."""
    wanted = set(files)
    return [commit for commit in history if wanted.intersection(commit.files)][: 10 if of_a_pull else 5]


def signals(recent: Sequence[Commit], files: Collection[str], *, of_a_pull: bool) -> tuple[Signal, ...]:
    if sum(bool(_DEFENSIVE.match(commit.subject)) for commit in recent[:4]) < 2:
        return ()
    commit_counts = Counter(path for commit in recent for path in commit.files)
    is_hot = any(commit_counts[path] >= (5 if of_a_pull else 3) for path in files)
    return ("fix_cluster", "hotspot") if is_hot else ("fix_cluster",)


class Locations:
    """Findings, sorted by file and line."""

    def __init__(self, findings: Ledger) -> None:
        self._findings = findings
        self._places = sorted((f.file or "", f.line, n) for n, f in enumerate(findings) if f.line is not None)

    def has_any(self, report: Observation) -> bool:
        return bool(self._span(report))

    def within(self, report: Observation) -> list[Finding]:
        """Those on the lines that the report covers, in the ledger's order."""
        return [self._findings[n] for n in sorted(self._places[position][2] for position in self._span(report))]

    def _span(self, report: Observation) -> range:
        if report.line is None:
            return range(0)
        file, last = report.file or "", report.end_line or report.line
        return range(bisect_left(self._places, (file, report.line)), bisect_left(self._places, (file, last + 1)))


def chain(panel: Panel) -> Chain | None:
    """The signals that fired for a review, with the reviewers' answers. None if no signal fired."""
    fired = [signal for answer in panel.answers.values() for signal in answer.briefing.signals]
    raised = [report for answer in panel.answers.values() for report in answer.observations]
    if raised and 2 * sum(map(Locations(panel.before).has_any, raised)) >= len(raised):
        fired.append("prior_overlap")
    said = {key: a.report.patch_chain for key, a in sorted(panel.answers.items()) if a.report and a.report.patch_chain}
    return Chain(tuple(dict.fromkeys(fired)), said) if fired else None
