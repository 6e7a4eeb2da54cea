"""Scores a finished review against a case's known defects, and totals the scores."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from orchestrator.core.panel import record_review
from orchestrator.domain.events import AgentRan
from orchestrator.domain.findings import Ledger, Observation
from orchestrator.domain.panels import Panel, Verdict
from orchestrator.domain.runs import Usage
from orchestrator.evaluation.cases import Case, Defect, Location
from orchestrator.review.verdict import verdict
from orchestrator.views.documents import Json

SLACK_LINES = 2
DefectResult = Literal["caught", "noted", "missed"]


@dataclass(frozen=True)
class Score:
    """How one reviewer, or the whole panel, did on one case."""

    is_clean: bool
    verdict: Verdict
    defects: tuple[DefectResult, ...]
    findings: tuple[tuple[Observation, bool], ...]
    """Each finding, and whether it matches a known defect."""
    failures: tuple[str, ...]
    replies: int
    malformed: int
    runs: tuple[AgentRan, ...]

    @property
    def is_false_block(self) -> bool:
        return self.is_clean and self.verdict in ("request_changes", "block")


def matches(report: Observation, defect: Defect) -> bool:
    said = " ".join(filter(None, (report.issue, report.evidence, report.suggestion, report.defect)))
    if defect.words and not any(_has_word(said, word) for word in defect.words):
        return False
    return any(_is_at(report, place, has_words=bool(defect.words)) for place in defect.at)


def _has_word(text: str, word: str) -> bool:
    """Whether a word in the text starts with this: `escap` matches "escaping", but `race` does not match "trace"."""
    boundary = r"(?<![a-z])" if word[0].isascii() and word[0].isalpha() else ""
    return re.search(boundary + re.escape(word), text, re.IGNORECASE) is not None


def _is_at(report: Observation, place: Location, *, has_words: bool) -> bool:
    if report.file != place.file:
        return False
    if place.first is None or place.last is None:
        return True
    if report.line is None:
        return has_words
    return report.line - SLACK_LINES <= place.last and place.first <= (report.end_line or report.line) + SLACK_LINES


def score(case: Case, panel: Panel, ledger: Ledger, runs: Sequence[AgentRan]) -> Score:
    reports = [(finding, report) for finding in ledger for report in finding.reports if not report.retracted]

    def result_for(defect: Defect) -> DefectResult:
        blocks = [finding.blocks and report.stops_approval for finding, report in reports if matches(report, defect)]
        return "caught" if any(blocks) else "noted" if blocks else "missed"

    replies = sum(run.role == "reviewer" and run.failure is None for run in runs)
    return Score(
        is_clean=case.clean,
        verdict=verdict(panel, ledger),
        defects=tuple(map(result_for, case.defects)),
        findings=tuple((report, any(matches(report, defect) for defect in case.defects)) for _, report in reports),
        failures=tuple(
            f"{key}: {answer.failure.message if answer.failure else 'it left files out.'}"
            for key, answer in sorted(panel.answers.items())
            if not answer.complete
        ),
        replies=replies,
        # A reviewer stops at its first valid reply, so every other reply was sent back or refused.
        malformed=replies - sum(answer.complete for answer in panel.answers.values()),
        runs=tuple(runs),
    )


def score_reviewer(case: Case, panel: Panel, reviewer: str, runs: Sequence[AgentRan]) -> Score:
    """Score one reviewer as if it had been the only one, with no verifier."""
    alone = panel.but(
        assignments=tuple(assignment for assignment in panel.assignments if assignment.reviewer == reviewer), answers={}
    )
    ledger: Ledger = ()
    for assignment in alone.assignments:
        alone, ledger = record_review(alone, ledger, assignment, panel.answers[assignment.key].but(filed=None))
    return score(case, alone, ledger, [run for run in runs if (run.role, run.name) == ("reviewer", reviewer)])


def total(scores: Sequence[Score]) -> Json:
    """Sum the scores. A failed review never helps: its defects count as missed, and a clean case is not counted."""
    results = [result for one in scores for result in one.defects]
    clean = sum(one.is_clean and one.verdict != "incomplete" for one in scores)
    false_blocks = sum(one.is_false_block for one in scores)
    return {
        "cases": len(scores),
        "defects": len(results),
        "caught": results.count("caught"),
        "noted": results.count("noted"),
        "recall": round(results.count("caught") / len(results), 4) if results else None,
        "clean": clean,
        "false_blocks": false_blocks,
        "incomplete": sum(bool(one.failures) for one in scores),
        "replies": sum(one.replies for one in scores),
        "malformed": sum(one.malformed for one in scores),
    } | usage_totals(run for one in scores for run in one.runs)


def usage_totals(runs: Iterable[AgentRan]) -> Json:
    every = list(runs)
    usage = sum((run.usage for run in every), Usage())
    return {
        "cost_usd": usage.cost_usd,
        "tokens": usage.tokens,
        "seconds": round(sum(run.seconds for run in every), 2),
        "ran_on": sorted({run.harness for run in every}),
    }
