"""Holds a reviewer's reply against what that reviewer was asked."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TypeVar

from orchestrator.domain.findings import PERMISSION_VIOLATION, Finding, Ledger, Observation
from orchestrator.domain.panels import Answer
from orchestrator.domain.reports import CriterionAnswer, PriorAnswer, ReportedFinding, ReviewerReport
from orchestrator.domain.specs import Criterion
from orchestrator.domain.text import listing, one_line
from orchestrator.review.citations import Versions, anchor_fault, ground
from orchestrator.review.criteria import identify
from orchestrator.review.normalize import Paths
from orchestrator.review.replies import contradictions, parse

Anchored = TypeVar("Anchored", PriorAnswer, CriterionAnswer)


@dataclass(frozen=True)
class ReviewRequest:
    reviewer: str
    round: int
    criteria: tuple[Criterion, ...]
    files: tuple[str, ...]
    findings: Ledger
    """The open findings that it is asked about."""
    dependencies: tuple[str, ...]
    paths: Paths
    versions: Versions
    at_base: Versions
    manual: tuple[Criterion, ...] = ()
    """Criteria that it is not asked about. What it says of them counts neither way."""


@dataclass(frozen=True)
class Assessment:
    answer: Answer
    faults: tuple[str, ...]
    """These make the reply malformed."""
    gaps: tuple[str, ...]
    """These leave the review incomplete."""
    slips: tuple[str, ...]
    """These are worth asking about once; the answer stands without them."""


def assess(message: str, asked: ReviewRequest) -> Assessment:
    """Raises Malformed if the message holds no report at all."""
    report = parse(ReviewerReport, message, asked.paths)
    manual = {criterion.id for criterion in asked.manual}
    answers = identify(report.criteria, (*asked.criteria, *asked.manual))
    criteria = tuple(_placed(answer, asked) for answer in answers if answer.id not in manual)
    report = report.but(criteria=criteria, prior=_prior(report, asked))
    violations = [_violation(text) for text in report.permission_violations or ()]
    observations: list[Observation] = []
    slips: list[str] = []
    for index, finding in enumerate([*report.findings, *violations]):
        observation, misses = ground(finding, asked.versions, asked.at_base, asked.reviewer, asked.round)
        observations.append(observation)
        slips += [f"In findings[{index}]: {miss}" for miss in misses]
    if _asks_only_for_nits(report, asked):
        slips.append("Nits never block. Either the status is `approved`, or a finding is more than a nit.")
    covered = set(report.coverage or ())
    uncovered = tuple(path for path in asked.files if path not in covered)
    gaps = [f"`coverage` leaves out {listing(uncovered, 100)}. Inspect each, then list it."] if uncovered else []
    answer = Answer(report=report.but(findings=()), observations=tuple(observations), uncovered=uncovered)
    return Assessment(answer, (*contradictions(report), *_faults(report, asked)), tuple(gaps), tuple(slips))


def _prior(report: ReviewerReport, asked: ReviewRequest) -> tuple[PriorAnswer, ...]:
    """Its answers about the findings that it was asked about, with `withdrawn` folded in."""
    known = {finding.id for finding in asked.findings}
    answers = [answer for answer in report.prior or () if answer.id in known]
    for finding in asked.findings:
        unanswered = all(answer.id != finding.id for answer in answers)
        if unanswered and any(_withdraws(text, finding) for text in report.withdrawn or ()):
            answers.append(PriorAnswer(id=finding.id, state="withdrawn"))
    return tuple(_placed(answer, asked) for answer in answers)


def _placed(answer: Anchored, asked: ReviewRequest) -> Anchored:
    """Without a place that does not exist."""
    is_false = answer.file is None or anchor_fault(answer.file, answer.line, None, asked.versions)
    return answer.but(file=None, line=None) if is_false else answer


def _withdraws(text: str, finding: Finding) -> bool:
    return bool(re.match(rf"\W*{finding.id}\b", text, re.IGNORECASE)) or text.strip() == finding.issue


def _violation(text: str) -> ReportedFinding:
    return ReportedFinding(
        severity="blocking",
        category="IMPL_ERROR",
        defect=PERMISSION_VIOLATION,
        issue=f"Permission violation: {text}",
        evidence="The reviewer listed it under permission_violations.",
    )


def _persisting(report: ReviewerReport, asked: ReviewRequest) -> list[Finding]:
    ids = {answer.id for answer in report.prior or () if answer.persists}
    return [finding for finding in asked.findings if finding.id in ids]


def _asks_only_for_nits(report: ReviewerReport, asked: ReviewRequest) -> bool:
    reasons: list[ReportedFinding | Finding] = [*report.findings, *_persisting(report, asked)]
    return (
        report.status == "request_changes"
        and bool(reasons)
        and all(reason.severity == "nit" and reason.category == "IMPL_ERROR" for reason in reasons)
        and all(answer.met for answer in report.criteria)
        and not report.permission_violations
    )


def _faults(report: ReviewerReport, asked: ReviewRequest) -> Iterator[str]:
    if report.round != asked.round:
        yield f"`round` is {report.round}, but this is round {asked.round}."
    answered = {answer.id for answer in report.criteria}
    for criterion in asked.criteria:
        if criterion.id not in answered:
            yield f'`criteria` has no answer with the id {criterion.id} ("{one_line(criterion.text, 80)}").'
    if report.coverage is None:
        yield "`coverage` is missing. List the changed files that you inspected."
    addressed = {answer.id for answer in report.prior or ()}
    for finding in asked.findings:
        if finding.blocks and finding.id not in addressed:
            yield f"`prior` passes over {finding.id}. Say whether it is fixed, still_present, moved or withdrawn."
    if report.status != "approved":
        return
    for finding in _persisting(report, asked):
        if finding.blocks:
            yield f"The status is `approved`, but the blocker {finding.id} is still present."
    if unflagged := unnamed(asked.dependencies, report.risk_review_flags or ()):
        new = listing(unflagged, 50)
        yield f"The status is `approved`, but `risk_review_flags` does not name the new {new}."


def unnamed(dependencies: Iterable[str], flags: Iterable[str]) -> list[str]:
    words = _package_words(" ".join(flags))
    return [name for name in dependencies if _package_words(name) not in words]


def _package_words(text: str) -> str:
    return " " + " ".join(re.findall(r"[a-z0-9]+", text.lower())) + " "
