"""People's comments on a change become findings.

On a pull request, one reviewer triages them, and any that are left start a new round. Those that come with `rework`
insist and are on the present commit, so no triage could close them, and none is paid for.
"""

from collections.abc import Sequence

from orchestrator.core import planning
from orchestrator.core.escalations import headline
from orchestrator.core.operator_answers import add_note, rework, send_back
from orchestrator.core.rounds import current_panel, retry_if_transient
from orchestrator.core.transitions import Stale, answered, checked_commit, enter, next_epoch
from orchestrator.domain import events, states
from orchestrator.domain.errors import Refused
from orchestrator.domain.findings import Finding, Observation, Remark
from orchestrator.domain.forge import Feedback
from orchestrator.domain.reports import PriorAnswer
from orchestrator.domain.steps import Step, TriageStep
from orchestrator.domain.tasks import Task
from orchestrator.domain.text import one_line
from orchestrator.review import ledger
from orchestrator.review.verdict import verdict


def given(task: Task, event: events.FeedbackGiven) -> Task:
    if task.escalation and not any(item.insists for item in event.items):
        raise Stale("an escalation is answered by a command or a request for changes, not by a mere comment")
    task, names = _with_findings(task, event.items)
    work = TriageStep(findings=names, may_stand=task.phase != "escalated")
    return enter(next_epoch(task), states.Triage(override=task.override, to_take_in=task.to_take_in), work)


def takes_comments(task: Task) -> bool:
    """Whether there is code to comment on, and an implementer is who would get it back."""
    return task.change is not None and not planning.is_unsettled(task)


def reworked(task: Task, event: events.Reworked) -> Task:
    if not event.comments:
        return rework(task, event)
    if not takes_comments(task):
        raise Refused("not_applicable", f"Task {task.id} is being planned, so it takes no comments on its code.")
    task, names = _with_findings(add_note(answered(task), event.actor, event.message), event.comments)
    said = [event.message, *(headline(finding) for finding in task.findings if finding.id in names)]
    return send_back(task, one_line("rework: " + "; ".join(filter(None, said)), 1000))


def _with_findings(task: Task, said: Sequence[Feedback]) -> tuple[Task, tuple[str, ...]]:
    findings, items = task.findings, []
    for item in said:
        findings, [name] = ledger.add_observations(findings, [_observation(item, task.round)])
        items.append(item.but(finding=name))
    return task.but(findings=findings, feedback=(*task.feedback, *items)), tuple(item.finding for item in items)


def _observation(item: Feedback, round: int) -> Observation:
    return Observation(
        severity="blocking",
        category="IMPL_ERROR",
        issue=item.text,
        evidence=item.where,
        file=item.file,
        line=item.line,
        reviewer=item.author,
        round=round,
    )


def triaged(task: Task, event: events.Triaged, step: Step) -> Task:
    assert isinstance(step.work, TriageStep)
    items = {item.finding: item for item in task.feedback if item.finding in step.work.findings}
    said = (event.answer.report.prior if event.answer.report else None) or ()
    # If the reviewer answers twice about a finding, the answer that keeps it open wins.
    answers = {answer.id: answer for answer in sorted(said, key=lambda answer: answer.persists)}
    findings = tuple(
        _apply_answer(f, items[f.id], answers[f.id], event.reviewer, task.round)
        if f.is_open and f.id in items and f.id in answers
        else f
        for f in task.findings
    )
    findings, implied = ledger.add_observations(findings, event.answer.observations)
    return _after_triage(task.but(findings=findings), step.work, implied, event.at)


def _apply_answer(finding: Finding, item: Feedback, answer: PriorAnswer, reviewer: str, round: int) -> Finding:
    remark = Remark(round=round, by=reviewer, says=answer.state, text=answer.evidence or "")
    if answer.state == "fixed" and item.changed_in and not finding.reproduces:
        return finding.noting(
            remark.but(text=f"Already fixed in {item.changed_in[:12]}. {remark.text}".strip()), "fixed"
        )
    if answer.state == "withdrawn" and not item.insists:
        return finding.noting(remark, "withdrawn")
    if answer.state == "moved" and answer.file:
        finding = finding.but(file=answer.file, line=answer.line)
    return finding.noting(remark, finding.state) if answer.persists else finding


def failed(task: Task, event: events.StepFailed, step: Step) -> Task:
    """If the triage cannot be had, every comment counts as still to be dealt with."""
    assert isinstance(step.work, TriageStep)
    return retry_if_transient(task, event, step) or _after_triage(task, step.work, [], event.at)


def _after_triage(task: Task, work: TriageStep, implied: list[str], now: float) -> Task:
    live = [finding for finding in task.findings if finding.blocks and finding.id in (*work.findings, *implied)]
    if live or not work.may_stand:
        return send_back(task, one_line("maintainers' feedback: " + "; ".join(map(headline, live)), 1000))
    task = task.but(pull=task.pull_request.but(waiting_since=now))
    if not task.override:
        task = task.but(verdict=verdict(current_panel(task), task.findings))
    return enter(task, states.WaitingForCi(commit=checked_commit(task)))
