"""What came of a review, and the one document that every format is made from."""

from collections.abc import Iterator
from dataclasses import dataclass

from orchestrator.core import evidence
from orchestrator.core.panel import unfinished
from orchestrator.core.rounds import current_panel
from orchestrator.core.warnings import shallow_reviews, suppressed
from orchestrator.domain.changes import Flag
from orchestrator.domain.errors import FlowError
from orchestrator.domain.findings import Finding
from orchestrator.domain.panels import Verdict
from orchestrator.domain.standalone import StandaloneReview
from orchestrator.domain.text import listing
from orchestrator.forges.models import CheckState, CiCheck, ci_state
from orchestrator.review.patch_chain import Locations
from orchestrator.views.documents import Json, chain_json, evidence_json, finding_json, reviewer_json, trace_json
from orchestrator.views.phrases import flag_line
from orchestrator.workspace.working_tree import HOLDS_A_CREDENTIAL

VERY_LARGE_LINES = 5000
_EXIT_CODES = {"approve": 0, "incomplete": 3}


@dataclass(frozen=True)
class Outcome:
    review: StandaloneReview
    notes: tuple[str, ...] = ()
    caveat: str | None = None
    checks: tuple[CiCheck, ...] = ()
    posted: str | None = None
    """What became of `--post`, in a sentence."""
    error: FlowError | None = None
    """Trouble with the forge after the reviewers had been paid. Their findings are still given."""

    @property
    def ci(self) -> CheckState | None:
        return ci_state(self.checks)

    @property
    def verdict(self) -> Verdict | None:
        if self.error:
            return None
        if self.review.verdict != "approve":
            return self.review.verdict
        if self.ci in ("failed", "pending") or self.broken_gates:
            return "request_changes"
        return "approve" if self.is_complete else "incomplete"

    @property
    def broken_gates(self) -> list[str]:
        """Those that fail with the change, and not without it."""
        return [gate.name for gate in self.review.gates if gate.outcome == "failed" and not gate.on_base]

    @property
    def is_complete(self) -> bool:
        panel = current_panel(self.review)
        is_withheld = any(HOLDS_A_CREDENTIAL in entry for entry in self.review.current_change.left_out)
        return not (
            is_withheld
            or self.review.gates_problem
            or unfinished(panel)
            or panel.has_gaps
            or self.review.verdict == "incomplete"
        )

    @property
    def exit_code(self) -> int:
        return _EXIT_CODES.get(self.verdict, 1) if self.verdict else 2


def size_warning(review: StandaloneReview) -> str | None:
    lines = sum(file.added + file.removed for file in review.current_change.classification.files if file.exempt is None)
    advice = "Every file is still reviewed, in groups, but smaller changes get better reviews for less."
    return f"This change is very large: {lines:,} lines. {advice}" if lines > VERY_LARGE_LINES else None


def failure_document(error: FlowError) -> Json:
    problem = {"code": error.code, "message": error.message}
    return {"verdict": None, "error": problem, "target": None, "coverage": None, "findings": []}


def document(outcome: Outcome) -> Json:
    review, panel = outcome.review, current_panel(outcome.review)
    earlier = Locations(panel.before)
    return {
        "verdict": outcome.verdict,
        "error": outcome.error and failure_document(outcome.error)["error"],
        "target": review.target.model_dump() | {"name": review.target.name, "tree": review.current_change.tree},
        "round": review.round,
        "mode": "delta" if panel.since else "full",
        "since": panel.since,
        "focus": review.focus,
        "risk": review.current_change.classification.risk_level,
        "coverage": _coverage(outcome),
        "findings": [_finding(review, finding, earlier) for finding in review.findings],
        "criteria": list(_criteria(review)),
        "reviewers": [reviewer_json(name, answer) for name, answer in sorted(panel.answers.items())],
        "ci": outcome.ci,
        "gates": [gate.model_dump(exclude={"log"}) for gate in review.gates],
        "evidence": evidence_json(review.current_evidence),
        "patch_chain": chain_json(panel),
        "trace_log": trace_json(panel, review.findings, has_prior=review.round > 1),
        "flags": [flag.model_dump() for flag in _flags(review)],
        "notes": list(_notes(outcome)),
        "caveat": outcome.caveat,
        "cost_usd": review.usage.cost_usd,
        "posted": outcome.posted,
    }


def _coverage(outcome: Outcome) -> Json:
    change, panel = outcome.review.current_change, current_panel(outcome.review)
    required = [file.path for file in change.classification.files if file.exempt is None]
    missing = (
        set(required) - {path for assignment in panel.assignments for path in assignment.files}
        if panel.has_gaps
        else set()
    )
    for assignment in unfinished(panel):
        answer = panel.answers.get(assignment.key)
        missing.update(answer.uncovered if answer and answer.report and not answer.failure else assignment.files)
    return {
        "complete": outcome.is_complete,
        "files": [file.path for file in change.classification.files],
        "covered": [path for path in required if path not in missing],
        "missing": sorted(missing),
        "skipped": [file.path for file in change.classification.files if file.exempt],
        "left_out": list(change.left_out),
        "groups": max((assignment.parts for assignment in panel.assignments), default=1),
    }


def _finding(review: StandaloneReview, finding: Finding, earlier: Locations) -> Json:
    panel = current_panel(review)
    said = {remark.says for remark in finding.remarks if remark.round == review.round}
    relations = ("moved", "still_present") if finding.is_open else (finding.state,)
    prior = next((relation for relation in relations if relation in said), None)
    if prior is None and finding.is_open and finding.round < review.round == finding.reports[-1].round:
        prior = "still_present"
    if prior is None and "kept_open" in said:
        prior = "still_present"
    large = {path for answer in panel.answers.values() for path in answer.briefing.large_files}
    return finding_json(finding) | {
        "prior": prior,
        "same_place_as": [f.id for f in earlier.within(finding.lead) if f.id != finding.id]
        if finding.round == review.round
        else [],
        "partial_review": finding.file in large,
    }


def _criteria(review: StandaloneReview) -> Iterator[Json]:
    reports = [(key, answer.report) for key, answer in sorted(current_panel(review).answers.items()) if answer.report]
    for criterion in review.spec.criteria:
        answers = [(key, answer) for key, report in reports for answer in report.criteria if answer.id == criterion.id]
        key, worst = min(answers, key=lambda pair: (pair[1].met, pair[1].file is None), default=(None, None))
        found = {name: worst and getattr(worst, name) for name in ("met", "file", "line", "evidence")}
        yield criterion.model_dump() | found | {"reviewer": key}


def _flags(review: StandaloneReview) -> tuple[Flag, ...]:
    return (
        *review.current_change.classification.flags,
        *suppressed(review),
        *shallow_reviews(review),
        *evidence.flags(review),
    )


def _notes(outcome: Outcome) -> Iterator[str]:
    review = outcome.review
    yield from filter(None, (outcome.caveat, *outcome.notes))
    if outcome.ci in ("failed", "pending"):
        names = listing(check.name for check in outcome.checks if check.state == outcome.ci)
        yield f"CI {'has failed' if outcome.ci == 'failed' else 'is still pending'} ({names}), which forbids approval."
    if outcome.broken_gates:
        yield f"The change fails {listing(outcome.broken_gates)}, which forbids approval."
    if review.gates_problem:
        yield f"The review is incomplete, since {review.gates_problem}"
    if review.rules.evidence.enabled and not review.rules.evidence.has_test_gate:
        yield "The config has no test gate, so there were no experiments on the tests."
    if warning := size_warning(review):
        yield warning
    if review.why_full:
        yield f"This is a full review, because {review.why_full}."
    reports = [answer.report for answer in current_panel(review).answers.values() if answer.report]
    unmatched = (c for report in reports for c in report.criteria if c.id is None and not c.met)
    yield from (f"Not met, in a reviewer's words: {c.criterion or c.evidence or 'no reason given'}" for c in unmatched)
    yield from map(flag_line, review.current_change.classification.flags)
    yield from (flag.detail for flag in suppressed(review))
    yield from (f"Shallow review: {flag.detail}." for flag in shallow_reviews(review))
    yield from review.review_flags
    yield from (f"Downstream: {text}" for report in reports for text in report.downstream or ())
    yield from (f'{stale.file} says "{stale.claim}"; now {stale.reality}' for stale in review.stale_claims)
