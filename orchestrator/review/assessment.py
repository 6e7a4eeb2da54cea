"""Checks a reviewer's reply against what that reviewer was asked."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TypeVar

from orchestrator.domain.findings import PERMISSION_VIOLATION, Finding, Ledger, Observation
from orchestrator.domain.panels import Answer
from orchestrator.domain.reports import CriterionAnswer, PriorAnswer, ReportedFinding, ReviewerReport
from orchestrator.domain.specs import Criterion
from orchestrator.domain.text import listing, one_line
from orchestrator.review.citations import ReadVersions, check_citations, location_error
from orchestrator.review.criteria import match_to_criteria
from orchestrator.review.failing_tests import FailingTests
from orchestrator.review.normalize import Paths
from orchestrator.review.reading import Seen
from orchestrator.review.replies import contradictions, parse
from orchestrator.review.two_pass import leading_labels

Anchored = TypeVar("Anchored", PriorAnswer, CriterionAnswer)


@dataclass(frozen=True)
class ReviewRequest:
    """What one reviewer was asked to do, and the files against which its reply is checked."""

    reviewer: str
    round: int
    criteria: tuple[Criterion, ...]
    files: tuple[str, ...]
    findings: Ledger
    """The open findings from earlier rounds. The reply's `prior` list says of each whether it is fixed."""
    dependencies: tuple[str, ...]
    paths: Paths
    versions: ReadVersions
    at_base: ReadVersions
    manual: tuple[Criterion, ...] = ()
    """Criteria that a person checks. Whatever the reviewer says about them is ignored."""
    failing_tests: FailingTests | None = None


@dataclass(frozen=True)
class Assessment:
    answer: Answer
    faults: tuple[str, ...]
    """Errors that make the reply unusable."""
    gaps: tuple[str, ...]
    """Files that the reviewer skipped, which leave the review incomplete."""
    minor_errors: tuple[str, ...]
    """Errors that the reviewer is asked once to correct. The answer counts even if it does not."""


def assess(message: str, request: ReviewRequest, seen: Seen | None = None) -> Assessment:
    """Parse a reviewer's final message and list what is wrong with it. Raises Malformed if it holds no report.

    Without `seen`, its word is taken for what it read.
    """
    report = parse(ReviewerReport, message, request.paths)
    minor_errors: list[str] = []
    if failing := request.failing_tests:
        minor_errors, report = list(failing.complaints(report)), failing.withhold(report)
    manual = {criterion.id for criterion in request.manual}
    answers = match_to_criteria(report.criteria, (*request.criteria, *request.manual))
    criteria = tuple(_without_false_location(answer, request) for answer in answers if answer.id not in manual)
    report = report.but(criteria=criteria, prior=_prior(report, request))
    violations = [_violation(text) for text in report.permission_violations or ()]
    observations: list[Observation] = []
    for index, finding in enumerate([*report.findings, *violations]):
        observation, complaints = check_citations(
            finding, request.versions, request.at_base, request.reviewer, request.round
        )
        observations.append(observation)
        minor_errors += [f"In findings[{index}]: {complaint}" for complaint in complaints]
    if _asks_only_for_nits(report, request):
        minor_errors.append("Nits never block. Either the status is `approved`, or a finding is more than a nit.")
    uncovered, gaps = _gaps(report, request, seen)
    answer = Answer(
        report=report.but(findings=()),
        observations=tuple(observations),
        uncovered=uncovered,
        opened_checkout=seen.opened_checkout if seen else None,
    )
    return Assessment(answer, (*contradictions(report), *_faults(report, request)), gaps, tuple(minor_errors))


def _gaps(report: ReviewerReport, request: ReviewRequest, seen: Seen | None) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The files that it does not claim to have read or cannot have read, and the complaints about them."""
    claimed = set(report.coverage or ())
    covered = claimed & seen.files if seen else claimed
    uncovered = tuple(path for path in request.files if path not in covered)
    complaints = []
    if unclaimed := [path for path in uncovered if path not in claimed]:
        complaints.append(f"`coverage` leaves out {listing(unclaimed, 100)}. Inspect each, then list it.")
    if unseen := [path for path in uncovered if path in claimed]:
        complaints.append(f"`coverage` names {listing(unseen, 100)}, which you have not opened. Read each.")
    return uncovered, tuple(complaints)


def _prior(report: ReviewerReport, request: ReviewRequest) -> tuple[PriorAnswer, ...]:
    """The reviewer's answers about earlier findings. One that it lists under `withdrawn` counts as an answer too."""
    known = {finding.id for finding in request.findings}
    answers = [answer for answer in report.prior or () if answer.id in known]
    answered = {answer.id for answer in answers}
    texts, labels = {text.strip() for text in report.withdrawn or ()}, leading_labels(report.withdrawn or ())
    labels = {label.upper() for label in labels}
    for finding in request.findings:
        if finding.id not in answered and (finding.id in labels or finding.issue in texts):
            answers.append(PriorAnswer(id=finding.id, state="withdrawn"))
    return tuple(_without_false_location(answer, request) for answer in answers)


def _without_false_location(answer: Anchored, request: ReviewRequest) -> Anchored:
    """Remove the answer's file and line if there is no such place."""
    is_false = answer.file is None or location_error(answer.file, answer.line, None, request.versions)
    return answer.but(file=None, line=None) if is_false else answer


def _violation(text: str) -> ReportedFinding:
    return ReportedFinding(
        severity="blocking",
        category="IMPL_ERROR",
        defect=PERMISSION_VIOLATION,
        issue=f"Permission violation: {text}",
        evidence="The reviewer listed it under permission_violations.",
    )


def _persisting(report: ReviewerReport, request: ReviewRequest) -> list[Finding]:
    ids = {answer.id for answer in report.prior or () if answer.persists}
    return [finding for finding in request.findings if finding.id in ids]


def _asks_only_for_nits(report: ReviewerReport, request: ReviewRequest) -> bool:
    reasons: list[ReportedFinding | Finding] = [*report.findings, *_persisting(report, request)]
    return (
        report.status == "request_changes"
        and bool(reasons)
        and all(reason.severity == "nit" and reason.category == "IMPL_ERROR" for reason in reasons)
        and all(answer.met for answer in report.criteria)
        and not report.permission_violations
    )


def _faults(report: ReviewerReport, request: ReviewRequest) -> Iterator[str]:
    if report.round != request.round:
        yield f"`round` is {report.round}, but this is round {request.round}."
    answered = {answer.id for answer in report.criteria}
    for criterion in request.criteria:
        if criterion.id not in answered:
            yield f'`criteria` has no answer with the id {criterion.id} ("{one_line(criterion.text, 80)}").'
    if report.coverage is None:
        yield "`coverage` is missing. List the changed files that you inspected."
    addressed = {answer.id for answer in report.prior or ()}
    for finding in request.findings:
        if finding.blocks and finding.id not in addressed:
            yield f"`prior` passes over {finding.id}. Say whether it is fixed, still_present, moved or withdrawn."
    if report.status != "approved":
        return
    for finding in _persisting(report, request):
        if finding.blocks:
            yield f"The status is `approved`, but the blocker {finding.id} is still present."
    if unflagged := unflagged_dependencies(request.dependencies, report.risk_review_flags or ()):
        new = listing(unflagged, 50)
        yield f"The status is `approved`, but `risk_review_flags` does not name the new {new}."


def unflagged_dependencies(dependencies: Iterable[str], flags: Iterable[str]) -> list[str]:
    """The dependencies that none of the reviewer's risk flags mentions."""
    words = _package_words(" ".join(flags))
    return [name for name in dependencies if _package_words(name) not in words]


def _package_words(text: str) -> str:
    return " " + " ".join(re.findall(r"[a-z0-9]+", text.lower())) + " "
