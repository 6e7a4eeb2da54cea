"""A patch chain: guard laid upon guard, where one refactoring is wanted.

Code finds the signals, and a reviewer says whether the fixes share a root, since the signals alone also
fire on a file that is merely busy. The thresholds are starting values, and have not been calibrated.
"""

import re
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
        """None if no reviewer has said."""
        return any(answer.same_root for answer in self.answers.values()) if self.answers else None


def recent_commits(history: Sequence[Commit], files: Collection[str], *, of_a_pull: bool) -> list[Commit]:
    """The latest commits to any of these files. A pull request gathers more of them."""
    wanted = set(files)
    return [commit for commit in history if wanted.intersection(commit.files)][: 10 if of_a_pull else 5]


def signals(recent: Sequence[Commit], files: Collection[str], *, of_a_pull: bool) -> tuple[Signal, ...]:
    if sum(bool(_DEFENSIVE.match(commit.subject)) for commit in recent[:4]) < 2:
        return ()
    commit_counts = Counter(path for commit in recent for path in commit.files)
    is_hot = any(commit_counts[path] >= (5 if of_a_pull else 3) for path in files)
    return ("fix_cluster", "hotspot") if is_hot else ("fix_cluster",)


def at_same_location(report: Observation, earlier: Ledger) -> list[Finding]:
    def covers(finding: Finding) -> bool:
        if report.line is None or finding.line is None or finding.file != report.file:
            return False
        return report.line <= finding.line <= (report.end_line or report.line)

    return list(filter(covers, earlier))


def chain(panel: Panel) -> Chain | None:
    """None where no signal has fired."""
    fired = [signal for answer in panel.answers.values() for signal in answer.briefing.signals]
    raised = [report for answer in panel.answers.values() for report in answer.observations]
    if raised and 2 * sum(bool(at_same_location(report, panel.before)) for report in raised) >= len(raised):
        fired.append("prior_overlap")
    said = {key: a.report.patch_chain for key, a in sorted(panel.answers.items()) if a.report and a.report.patch_chain}
    return Chain(tuple(dict.fromkeys(fired)), said) if fired else None
