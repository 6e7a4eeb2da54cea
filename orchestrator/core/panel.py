"""The panel: the reviewers of one commit, and what to ask them next. Tasks and standalone reviews both use it."""

from collections import defaultdict

from orchestrator.core import assign_reviewers
from orchestrator.domain.changes import Change
from orchestrator.domain.findings import PERMISSION_VIOLATION, Finding, Ledger
from orchestrator.domain.panels import Answer, Assignment, Baseline, Panel, Rules
from orchestrator.domain.reports import PriorAnswer
from orchestrator.domain.steps import ReproStep, ReviewStep, VerifyStep, Work
from orchestrator.review import ledger as findings
from orchestrator.review import scripts
from orchestrator.review.verdict import verdict

# Asking again at once cannot help with these: the reviewer was already asked to fix its reply, or a person must act.
_NOT_WORTH_REPEATING = ("malformed", "budget", "environment", "context")


def start_review(round: int, change: Change, rules: Rules, ledger: Ledger, last: Panel | None) -> Panel:
    """A full review the first time. After that, a review of the delta: what has changed since the `last` one."""
    classification = change.classification
    full = assign_reviewers.assign(rules, classification, classification.files, ledger)
    panel = Panel(round=round, base=change.base, head=change.head, assignments=full, before=ledger)
    if last is None or change.delta is None:
        return panel
    changed = {file.path for file in classification.files}
    delta = assign_reviewers.assign(rules, classification, [f for f in change.delta if f.path in changed], ledger)
    panel = panel.but(assignments=delta, since=last.head)
    baseline = _baseline(last)
    if baseline and _stays_within(baseline, change, full):
        return panel.but(baseline=baseline)
    newcomers = {assignment.reviewer for assignment in full} - {assignment.reviewer for assignment in last.assignments}
    return panel.but(confirmation=full, has_gaps=last.has_gaps or bool(unfinished(last) or newcomers))


def _baseline(last: Panel) -> Baseline | None:
    """The earlier full review that still covers the files outside the next delta, if there is one."""
    if unfinished(last) or any(answer.is_shallow for answer in last.answers.values()):
        return None
    if last.since:
        return last.baseline
    files = {path for assignment in last.assignments for path in assignment.files}
    return Baseline(files=tuple(sorted(files)), reviewers=tuple(assignment.reviewer for assignment in last.assignments))


def _stays_within(baseline: Baseline, change: Change, full: tuple[Assignment, ...]) -> bool:
    covered = set(baseline.files)
    # An unchanged file may need a review now, if it has stopped counting as generated or binary.
    vouched_for = all(
        assignment.reviewer in baseline.reviewers and covered.issuperset(assignment.files) for assignment in full
    )
    return vouched_for and all(file.path in covered and not file.risky for file in change.delta or ())


def unfinished(panel: Panel) -> list[Assignment]:
    """The assignments that have no complete review yet."""
    return [s for s in panel.assignments if s.key not in panel.answers or not panel.answers[s.key].complete]


def record_review(panel: Panel, ledger: Ledger, assignment: Assignment, answer: Answer) -> tuple[Panel, Ledger]:
    """Record an answer. Findings enter the ledger with the last answer, so their ids do not depend on who was first."""
    panel = panel.but(answers=panel.answers | {assignment.key: answer})
    if any(other.key not in panel.answers for other in panel.assignments):
        return panel, ledger

    fresh = [s.key for s in panel.assignments if panel.answers[s.key].filed is None]
    known = {finding.id for finding in ledger if finding.blocks}
    ledger, ids = findings.add_observations(ledger, [o for key in fresh for o in panel.answers[key].observations])
    answers, remaining = dict(panel.answers), iter(ids)
    for key in fresh:
        answers[key] = answers[key].but(filed=tuple(next(remaining) for _ in answers[key].observations))
    panel = panel.but(answers=answers)
    ledger = _apply_prior_answers(panel, ledger)
    new = (finding.id for finding in ledger if _is_refutable(finding))
    return panel.but(to_verify=tuple(name for name in new if name not in known)), ledger


def _is_refutable(finding: Finding) -> bool:
    violation = any(report.defect == PERMISSION_VIOLATION for report in finding.reports)
    return finding.blocks and finding.state == "open" and finding.category == "IMPL_ERROR" and not violation


def _apply_prior_answers(panel: Panel, ledger: Ledger) -> Ledger:
    before = {finding.id: finding for finding in panel.before if finding.is_open}
    said = [
        (key, prior) for key, answer in panel.answers.items() if answer.report for prior in answer.report.prior or ()
    ]
    # If one reviewer answers twice about a finding, the answer that keeps it open wins.
    said.sort(key=lambda pair: (pair[1].persists, pair[0]))
    answers: dict[str, dict[str, PriorAnswer]] = defaultdict(dict)
    for key, prior in said:
        answers[prior.id][key] = prior
    return tuple(
        findings.apply_answers(before[f.id], f, answers[f.id], panel.round) if f.id in before else f for f in ledger
    )


def reopen(panel: Panel, assignments: list[Assignment]) -> tuple[Panel, list[Work]]:
    """Forget the answers to these assignments, and ask for them again."""
    keys = {assignment.key for assignment in assignments}
    answers = {key: answer for key, answer in panel.answers.items() if key not in keys}
    return panel.but(answers=answers, retried=(*panel.retried, *sorted(keys))), [
        ReviewStep(assignment=s) for s in assignments
    ]


def next_work(panel: Panel, ledger: Ledger, rules: Rules) -> tuple[Panel, list[Work]]:
    """The steps to run once no other is pending. If there are none, the verdict is final."""
    if rules.evidence.enabled and scripts.due(ledger, panel.round):
        return panel, [ReproStep()]
    reproduced = {finding.id for finding in ledger if finding.reproduces}  # No argument could refute these.
    if rules.verify and (doubtful := [name for name in panel.to_verify if name not in reproduced]):
        return panel.but(to_verify=()), [VerifyStep(finding=name) for name in doubtful]
    result = verdict(panel, ledger)
    if result == "incomplete":
        return reopen(
            panel, [assignment for assignment in unfinished(panel) if _deserves_another_try(panel, assignment)]
        )
    if result == "approve" and panel.confirmation:
        panel = confirmation_panel(panel, ledger)
        return panel, [ReviewStep(assignment=assignment) for assignment in panel.assignments]
    return panel, []


def confirmation_panel(panel: Panel, ledger: Ledger) -> Panel:
    """The full review that follows an approving delta review, when no earlier full review covers the rest."""
    earlier = {finding.id for finding in panel.before}
    before = tuple(finding for finding in ledger if finding.id in earlier)
    still_open = {finding.id for finding in before if finding.is_open}
    assignments = tuple(s.but(findings=tuple(f for f in s.findings if f in still_open)) for s in panel.confirmation)
    return Panel(round=panel.round, base=panel.base, head=panel.head, assignments=assignments, before=before)


def _deserves_another_try(panel: Panel, assignment: Assignment) -> bool:
    failure = panel.answers[assignment.key].failure
    return assignment.key not in panel.retried and not (failure and failure.kind in _NOT_WORTH_REPEATING)
