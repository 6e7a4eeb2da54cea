"""What an operator should know before approving, beyond the verdict."""

from collections.abc import Iterator

from orchestrator.core import evidence
from orchestrator.domain.changes import PASSES_ON_BASE, Flag
from orchestrator.domain.subjects import Subject
from orchestrator.domain.tasks import Task
from orchestrator.domain.text import one_line
from orchestrator.review.patch_chain import chain


def warnings_for(task: Task) -> Iterator[Flag]:
    if task.override:
        yield Flag(kind="override", detail=f"accepted over the escalation {task.override}; the verdict stands")
    if task.pull and task.pull.head == task.head:
        yield from (Flag(kind="waived_check", detail=f"{one_line(name, 80)} is waived") for name in task.pull.waived)
        yield from (Flag(kind="excused_check", detail=sentence) for sentence in task.pull.excused)
    if task.change:
        manual = (criterion for criterion in task.spec.criteria if criterion.manual)
        yield from (Flag(kind="manual", detail=f"[ ] {c.id}, for you to check: {c.text}") for c in manual)
        yield from task.change.classification.flags
        yield from (
            Flag(kind="untouched_conflict", detail="it conflicted without markers, and is as git left it", file=path)
            for path in task.change.untouched_conflicts
        )
        yield from (Flag(kind="left_out", detail=f"not committed: {entry}") for entry in task.change.left_out)
        yield from (
            Flag(kind="waived", detail="a protected path, waived by the operator", file=file.path)
            for file in task.change.classification.files
            if file.protected and (file.path, file.content) in task.waived
        )
    yield from (Flag(kind="kept_work", detail=work.sentence) for work in task.kept if task.may_lack(work))
    if heading := task.spec.unread_section:
        detail = f'no criterion was understood under "{heading}"; `edit` it into a list under "Acceptance criteria"'
        yield Flag(kind="unread_criteria", detail=detail)
    if task.plan_problem:
        yield Flag(kind="no_plan", detail=task.plan_problem)
    for gate in task.gates:
        if gate.outcome in ("flaky", "skipped", "advisory"):
            yield Flag(kind=f"{gate.outcome}_gate", detail=f"{gate.name}: {gate.detail}")
    if any(gate.detail == PASSES_ON_BASE for gate in task.gates):
        yield Flag(kind="fix_not_needed", detail=f"the gates pass on {task.base_branch} without this fix")
    for finding in task.findings:
        if finding.state == "refuted":
            yield Flag(kind="refuted", detail=f"{finding.id} was refuted by a verifier", file=finding.file)
        elif finding.state == "withdrawn" and any(item.finding == finding.id for item in task.feedback):
            detail = f"a reviewer found nothing to do about {finding.id}, from {finding.found_by[0]}"
            yield Flag(kind="feedback_withdrawn", detail=detail, file=finding.file)
        elif finding.is_open and finding.spec_accepted:
            yield Flag(
                kind="spec_accepted", detail=f"{finding.id} is excused by a recorded decision", file=finding.file
            )
        elif (
            finding.state == "dismissed" and not finding.rule and finding.reports[-1].round > finding.remarks[-1].round
        ):
            yield Flag(kind="raised_again", detail=f"{finding.id}, dismissed, is back as: {finding.reports[-1].issue}")
    yield from evidence.flags(task)
    yield from suppressed(task)
    yield from shallow_reviews(task)
    yield from (Flag(kind="reviewer", detail=text) for text in task.review_flags)
    if task.panel and task.panel.head == task.head:
        if task.panel.confirmation and task.verdict == "approve":
            yield Flag(kind="unconfirmed", detail="the last review was of the fix alone, and no full review followed")
        if (found := chain(task.panel)) and found.detected:
            root = next(answer.assessment for answer in found.answers.values() if answer.same_root)
            yield Flag(kind="patch_chain", detail=f"one root cause keeps being patched, so refactor: {root}")
        for assignment, answer in task.panel.answers.items():
            effects = (answer.report.downstream if answer.report else None) or ()
            yield from (Flag(kind="downstream", detail=f"{assignment}: {text}") for text in effects)
    for stale in task.stale_claims:
        yield Flag(kind="stale_docs", detail=f'says "{stale.claim}"; now {stale.reality}', file=stale.file)


def shallow_reviews(task: Subject) -> Iterator[Flag]:
    """A rejection that rests on the diff alone needs no flag, unless the change has been approved all the same."""
    answers = task.panel.answers if task.panel and task.panel.head == task.head else {}
    for name, answer in sorted(answers.items()):
        if answer.is_shallow and answer.report and (answer.report.status == "approved" or task.verdict == "approve"):
            yield Flag(kind="shallow_review", detail=f"the reviewer {name} opened no file of the checkout")


def suppressed(task: Subject) -> Iterator[Flag]:
    for finding in task.findings:
        if finding.rule:
            why = next(remark.text for remark in reversed(finding.remarks) if remark.says == "dismissed")
            detail = f'{finding.id}, "{one_line(finding.issue)}", is dismissed. {one_line(why)}'
            yield Flag(kind="standing_rule", detail=detail, file=finding.file)
