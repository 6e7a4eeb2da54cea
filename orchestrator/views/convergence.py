"""A table of findings by round, which shows whether the rounds are converging or going in circles."""

from dataclasses import dataclass
from itertools import pairwise

from orchestrator.domain.findings import Finding
from orchestrator.domain.tasks import Task
from orchestrator.views.verdicts import verdict_words

_CLOSING = ("fixed", "withdrawn", "dismissed", "refuted")
_SAID = {
    "kept_open": "open",
    "reopened": "open",
    "still_present": "open",
    "moved": "open",
    "confirmed": "raised",
    "new_evidence": "disputed",
}


@dataclass(frozen=True)
class Round:
    number: int
    ending: str
    blockers: int | None
    """How many blocking findings were open after its review. None if it had no review."""


@dataclass(frozen=True)
class Grid:
    rounds: list[Round]
    rows: list[tuple[Finding, list[str | None]]]

    @classmethod
    def of(cls, task: Task) -> "Grid":
        rows = [(finding, _history(finding, task.round)) for finding in task.findings]
        causes: dict[int, str] = {failed_round.round: failed_round.cause for failed_round in task.failed_rounds}
        reviewed = {failed_round.round for failed_round in task.failed_rounds if failed_round.cause == "review"}
        reviewed |= {report.round for finding in task.findings for report in finding.reports}
        reviewed |= {r.round for finding in task.findings for r in finding.remarks if r.says == "fixed"}
        reviewed |= {task.panel.round} if task.panel and task.verdict else set()
        rounds = []
        for index, number in enumerate(range(1, task.round + 1)):
            blockers = sum(f.is_serious and cells[index] not in (None, *_CLOSING) for f, cells in rows)
            ending = causes.get(number) or (task.verdict if task.panel and task.panel.round == number else None)
            if ending == "approve" and not verdict_words(task).is_the_reviewers:
                ending = "overruled"
            rounds.append(Round(number, ending or "", blockers if number in reviewed else None))
        return cls(rounds, rows)

    @property
    def blockers(self) -> list[int]:
        return [round.blockers for round in self.rounds if round.blockers is not None]

    @property
    def trend(self) -> str | None:
        counts = self.blockers
        if len(counts) < 2 or not any(counts):
            return None
        if counts[-1] == 0:
            return "converged"
        falling = counts[-1] < counts[-2] and all(later <= earlier for earlier, later in pairwise(counts[-3:]))
        return "converging" if falling else "not converging"


def _history(finding: Finding, rounds: int) -> list[str | None]:
    cells: list[str | None] = []
    is_open = was_dismissed = False
    for number in range(1, rounds + 1):
        said = [_SAID.get(remark.says, remark.says) for remark in finding.remarks if remark.round == number]
        if any(report.round == number and not report.retracted for report in finding.reports) and not was_dismissed:
            said.append("open" if is_open else "raised")
        elif number == finding.round:
            said.append("withdrawn")
        # One reviewer who still sees it outweighs another who calls it fixed, and the operator outweighs both.
        order = ["dismissed", "refuted", "raised", "open", "fixed", "withdrawn"]
        cell = next((word for word in order if word in said), "open" if is_open else None)
        if "disputed" in said and cell not in _CLOSING:
            cell = "disputed"
        is_open = cell not in (None, *_CLOSING)
        was_dismissed = (was_dismissed or cell == "dismissed") and not is_open
        cells.append(cell)
    return cells
