"""The rules of a standalone review. It uses a panel and a ledger as a task does, but ends at the verdict."""

from orchestrator.core import evidence, repro, rounds
from orchestrator.core import panel as panels
from orchestrator.core.transitions import add_steps
from orchestrator.domain import events, steps
from orchestrator.domain.evidence import Evidence
from orchestrator.domain.findings import Finding, Ledger, Remark
from orchestrator.domain.panels import Answer
from orchestrator.domain.runs import Failure, Usage
from orchestrator.domain.standalone import Adjourned, Convened, StandaloneReview
from orchestrator.domain.text import listing, one_line
from orchestrator.review import ledger
from orchestrator.review.verdict import verdict


def start_review(review: StandaloneReview, event: Convened) -> StandaloneReview:
    why_full = _why_full(review, event)
    findings = review.findings
    for name in event.rejected:
        remark = Remark(round=review.round, by=event.actor, says="dismissed", text="Rejected, with no reason given.")
        findings = ledger.add_remark(findings, name, remark, "dismissed")
    findings = _still_relevant(review, event, findings)
    panel = panels.start_review(
        review.round + 1, event.change, event.rules, findings, None if why_full else review.panel
    )
    begun = review.but(
        **{name: getattr(event, name) for name in ("target", "spec", "change", "rules", "lenses", "focus")},
        budget_from=event.budget_from,
        round=panel.round,
        epoch=review.epoch + 1,
        panel=panel,
        findings=findings,
        why_full=why_full if review.panel else None,
        is_unchanged=review.change is not None and review.change.tree == event.change.tree,
        phase="reviewing",
        verdict=None,
        interruption=None,
        gates=(),
        gates_problem=None,
        evidence=None,
        delay=None,
        pending=(),
        refusals=(),
        usage=Usage(),
    )
    if panel.since is None:
        begun = begun.but(stale_claims=(), review_flags=())
    return add_steps(begun, [steps.GatesStep()]) if event.rules.evidence.enabled else _ask_reviewers(repro.skip(begun))


def checked(review: StandaloneReview, event: events.Checked, step: steps.Step) -> StandaloneReview:
    """There is nobody to send a failure back to, so the review goes on whatever the gates say."""
    return _after_gates(review.but(gates=event.gates))


def _after_gates(review: StandaloneReview) -> StandaloneReview:
    return add_steps(review, [steps.ReproStep()]) if repro.are_due(review) else _after_scripts(review)


def scripts_ran(
    review: StandaloneReview, event: events.ScriptsRan | events.StepFailed, step: steps.Step
) -> StandaloneReview:
    review = repro.record(review, event)
    return _continue_review(review) if rounds.current_panel(review).answers else _after_scripts(review)


def _after_scripts(review: StandaloneReview) -> StandaloneReview:
    if not evidence.is_due(review):
        return _ask_reviewers(review)
    failed = [gate.name for gate in review.gates if gate.outcome == "failed"]
    if problem := review.gates_problem or (failed and f"{listing(failed)} failed on this commit"):
        detail = f"no experiment was run, since {problem}"
        return _ask_reviewers(review.but(evidence=Evidence(head=review.current_change.head, tests_detail=detail)))
    return add_steps(review, [steps.EvidenceStep()])


def evidence_gathered(review: StandaloneReview, event: events.EvidenceGathered, step: steps.Step) -> StandaloneReview:
    return _ask_reviewers(review.but(evidence=event.evidence))


def _ask_reviewers(review: StandaloneReview) -> StandaloneReview:
    """They are shown what the earlier findings' scripts have just done."""
    panel = rounds.current_panel(review).but(before=review.findings)
    return add_steps(review.but(panel=panel), [steps.ReviewStep(assignment=each) for each in panel.assignments])


def _why_full(review: StandaloneReview, event: Convened) -> str | None:
    reasons = {
        "you asked for one": event.full,
        "the last one was cut short": review.verdict is None or panels.unfinished(rounds.current_panel(review)),
        "the last one blocked the change as a whole": review.verdict == "block",
        "the base has changed": event.change.delta is None,
        "the focus or the lenses have changed": (review.focus, review.lenses) != (event.focus, event.lenses),
        "the last one had no evidence": event.rules.evidence.enabled and not review.rules.evidence.enabled,
        "the criteria have changed": review.spec.criteria != event.spec.criteria,
    }
    return next((reason for reason, applies in reasons.items() if applies), None)


def _still_relevant(review: StandaloneReview, event: Convened, findings: Ledger) -> Ledger:
    """Withdraw the open findings in files that the new base has taken out of the change."""
    if review.change is None or review.change.base == event.change.base:
        return findings
    was, now = ({file.path for file in change.classification.files} for change in (review.change, event.change))

    def has_left(finding: Finding) -> bool:
        return finding.is_open and (finding.file not in now if finding.file in was else not was & now)

    remark = Remark(round=review.round, by="supervisor", says="withdrawn", text="It is no part of this change.")
    return tuple(finding.noting(remark, "withdrawn") if has_left(finding) else finding for finding in findings)


def reviewed(review: StandaloneReview, event: events.Reviewed, step: steps.Step) -> StandaloneReview:
    answer, report = event.answer, event.answer.report
    if review.is_unchanged and report and report.prior:
        # No file has changed, so a reviewer may withdraw a finding but cannot call it fixed.
        prior = (entry.but(state="still_present") if entry.state == "fixed" else entry for entry in report.prior)
        answer = answer.but(report=report.but(prior=tuple(prior)))
    return _continue_review(rounds.record_review(review, step, answer))


def verified(review: StandaloneReview, event: events.Verified, step: steps.Step) -> StandaloneReview:
    return _continue_review(rounds.record_verification(review, event, step))


def failed(review: StandaloneReview, event: events.StepFailed, step: steps.Step) -> StandaloneReview:
    if again := rounds.retry_if_transient(review, event, step):
        return again
    match step.work:
        case steps.GatesStep():
            problem = f"the gates could not be run: {one_line(event.failure.message, 300)}"
            return _after_gates(review.but(gates_problem=problem))
        case steps.ReproStep():
            return scripts_ran(review, event, step)
        case steps.EvidenceStep():
            return _ask_reviewers(review.but(evidence=evidence.after_failure(review, event.failure)))
        case steps.ReviewStep():
            review = rounds.record_review(review, step, Answer(failure=event.failure))
    return _continue_review(review)


def interrupt(review: StandaloneReview, event: Adjourned) -> StandaloneReview:
    interrupted = review.but(interruption=event.reason)
    has_asked = rounds.current_panel(review).answers or any(
        isinstance(s.work, steps.ReviewStep) for s in review.pending
    )
    for step in (review if has_asked else _ask_reviewers(review)).pending:
        if isinstance(step.work, steps.ReviewStep):
            interrupted = rounds.record_review(
                interrupted, step, Answer(failure=Failure(kind="environment", message=event.reason))
            )
    return _conclude(interrupted)


def _continue_review(review: StandaloneReview) -> StandaloneReview:
    if review.pending:
        return review
    panel, work = panels.next_work(rounds.current_panel(review), review.findings, review.rules)
    review = review.but(panel=panel)
    return add_steps(review, work) if work else _conclude(review)


def _conclude(review: StandaloneReview) -> StandaloneReview:
    return review.but(phase="done", pending=(), verdict=verdict(rounds.current_panel(review), review.findings))
