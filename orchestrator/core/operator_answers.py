"""What `cancel`, `rework`, `add-tests`, `resolve` and `dismiss` do. `approve` and `hold` are in `merging.py`."""

from orchestrator.core import ci, dependencies, planning, red_base, repro, rounds, tester, transitions
from orchestrator.core import panel as panels
from orchestrator.core.escalations import ABOUT_THE_REVIEW, needs_words
from orchestrator.core.guards import unwaived
from orchestrator.core.transitions import (
    answered,
    checked_commit,
    enter,
    finish,
    leave_queue,
    new_round,
    next_epoch,
    record_failed_round,
    run_gates,
    submit,
)
from orchestrator.domain import events, states
from orchestrator.domain.changes import Change
from orchestrator.domain.errors import Refused
from orchestrator.domain.escalations import Escalation, Option
from orchestrator.domain.findings import Remark
from orchestrator.domain.rounds import FailedRound, Note, ToTakeIn
from orchestrator.domain.steps import GatesStep, HandOverStep, ImplementStep, PlanStep, PublishStep, ReviewStep, Work
from orchestrator.domain.tasks import Task
from orchestrator.domain.text import is_blank, listing, one_line
from orchestrator.review import ledger
from orchestrator.review.verdict import verdict

_MAX_QUESTION_IN_NOTE = 8000
"""In characters. Every later prompt of the task repeats its notes, and is paid for."""


def cancel(task: Task, event: events.Event) -> Task:
    return transitions.cancel(task)


def rework(task: Task, event: events.Reworked) -> Task:
    if task.waits_to_start:
        advice = f"`agent-flow show {task.id}` has your options."
        raise Refused("not_applicable", f"Task {task.id} has not started, so there is nothing to send back. {advice}")
    if task.escalation and planning.is_unsettled(task):  # What is sent back is the plan, since there is no code yet.
        return planning.plan_again(add_note(task, event.actor, event.message, task.escalation.asked))
    return send_back(add_note(answered(task), event.actor, event.message), f"rework: {one_line(event.message)}")


def send_back(task: Task, why: str, to_take_in: ToTakeIn | None = None) -> Task:
    """Start a new round with fresh allowances."""
    task, failed_round = fresh_allowances(leave_queue(task)), FailedRound(round=task.round, cause="rework", detail=why)
    task = (
        record_failed_round(task, failed_round)
        if task.phase != "escalated" or task.owes_rework
        else task.but(failed_rounds=(*task.failed_rounds, failed_round))
    )
    return new_round(task.but(verdict=None, owes_rework=True), to_take_in=to_take_in, merge_problem=task.merge_problem)


def add_tests(task: Task, event: events.TestsAdded) -> Task:
    """A round takes them in. Like any new commit, that voids the verdict."""
    if reason := tester.why_not_to_add(task):
        raise Refused("not_applicable", f"Cannot add tests to task {task.id}: {reason}.")
    task = fresh_allowances(leave_queue(task)).but(verdict=None)
    return new_round(task, to_take_in=task.to_take_in.but(adds_tests=True), only_take_in=True)


def resolve(task: Task, event: events.Resolved) -> Task:
    escalation = task.escalation
    assert escalation is not None
    if event.option not in escalation.options:
        why = _why_not(event.option)
        raise Refused(
            "not_applicable",
            f"`{event.option}` does not answer this {escalation.kind} escalation: {why}. "
            f"The options are: {', '.join(escalation.options)}.",
        )
    if event.option == "cancel":
        return cancel(task, event)
    if needs_words(escalation, event.option) and is_blank(event.message):
        raise Refused("not_applicable", f"Task {task.id} asks a question, so `retry` needs a message with your answer.")
    task = answered(task, has_message=not is_blank(event.message))
    task = next_epoch(add_note(task, event.actor, event.message, escalation.asked))
    if escalation.is_about_dependencies:
        return dependencies.go_on_without(task, escalation)
    if event.budget_from:
        task = task.but(budget_from=event.budget_from)
    if event.option == "fix" and escalation.red_base:
        red = escalation.red_base
        newer = red.commit if red.commit != task.current_change.base else None
        why = f"mend {listing(red.gates)}, which fails on the base"
        return send_back(task.marked_as_fix(), why, task.to_take_in.but(catch_up=newer))
    if red_base.interrupted_a_merge(escalation):
        return red_base.merge_again(task, event.at)
    return _retry(task, escalation) if event.option == "retry" else _accept(task, escalation, event.parts)


def _why_not(option: Option) -> str:
    if option == "fix":
        return "it is not about a red base"
    return "there is no checked change to accept" if option == "accept" else "a cancelled task cannot be run again"


def _retry(task: Task, escalation: Escalation) -> Task:
    if assignments := [work.assignment for work in escalation.redo if isinstance(work, ReviewStep)]:
        panel, work = panels.reopen(rounds.current_panel(task), assignments)
        return enter(task.but(panel=panel, verdict=None), states.Reviewing(commit=checked_commit(task)), *work)
    if escalation.redo:
        return enter(task, _state_to_redo(task, escalation.redo[0]), *escalation.redo)
    if escalation.kind == "protected_path":
        paths = listing((file.old_path or file.path for file in unwaived(task, _last_classified(task))), 50)
        detail = f"revert every change to these protected paths: {paths}"
        return new_round(
            record_failed_round(task, FailedRound(round=task.round, cause="protected_path", detail=detail))
        )
    if escalation.kind in ABOUT_THE_REVIEW:
        task = fresh_allowances(task)
    # The answer may be that the code is right as it stands, so the same files can be judged anew.
    return new_round(task.but(rejected_trees=()), merge_problem=task.merge_problem)


def _state_to_redo(task: Task, work: Work) -> states.State:
    match work:
        case PlanStep():
            return states.Planning()
        case ImplementStep():
            return states.Implementing(to_take_in=task.to_take_in, merge_problem=task.merge_problem)
        case GatesStep():
            return states.Checking(head=task.current_change.head)
        case PublishStep():
            return states.Publishing(commit=checked_commit(task))
        case HandOverStep():
            return states.TakenOver(takeover=task.current_takeover, catch_up=task.catch_up)
    raise AssertionError(f"no escalation asks to redo a {work.kind} step")


def _accept(task: Task, escalation: Escalation, parts: tuple[int, ...]) -> Task:
    if escalation.kind == "plan_approval":
        return planning.implement_plan(task)
    if escalation.kind == "already_done":
        return finish(task)
    if escalation.kind == "split":
        return planning.split(task, parts)
    if escalation.kind == "protected_path":
        contents = ((file.path, file.content) for file in unwaived(task, _last_classified(task)))
        task = task.but(waived=(*task.waived, *contents))
        # What a landing found is not in the task's change yet. A round with no agent takes it in.
        return new_round(task.but(panel=None), only_take_in=True) if task.landing else run_gates(task)
    # A stuck check is no news about the review, so an override of the review stands.
    override = task.override if escalation.kind == "step_timeout" else None
    return submit(ci.waive(task), override=override or escalation.kind)


def _last_classified(task: Task) -> Change:
    return task.landing.change if task.landing else task.current_change


def dismissable(task: Task) -> tuple[str, ...]:
    return tuple(finding.id for finding in task.findings if finding.is_open or finding.state == "refuted")


def dismiss(task: Task, event: events.Dismissed) -> Task:
    """Overrule a finding and work the verdict out again. That may also settle an escalation about the review."""
    if event.finding not in dismissable(task):
        raise Refused(
            "no_such_finding",
            f"Task {task.id} has no open finding {event.finding}. Open: {listing(dismissable(task), 50) or 'none'}.",
        )
    was_unfixed = any(finding.id == event.finding for finding in repro.unfixed(task))
    remark = Remark(round=task.round, by=event.actor, says="dismissed", text=event.message)
    findings = ledger.add_remark(task.findings, event.finding, remark, "dismissed")
    task = task.but(findings=tuple(f.but(rule=event.rule) if f.id == event.finding else f for f in findings))
    if task.verdict is None:
        return _without_script(task) if was_unfixed else task
    panel = rounds.current_panel(task)
    result = verdict(panel, task.findings)
    is_about_review = task.escalation is not None and task.escalation.kind in ABOUT_THE_REVIEW
    if result == "approve" and panel.has_gaps:
        result, panel = "incomplete", panels.confirmation_panel(panel, task.findings) if is_about_review else panel
    if result in ("request_changes", "block"):
        return (
            rounds.still_rejected(task.but(verdict=result), event.finding)
            if is_about_review
            else task.but(verdict=result)
        )
    rejected = tuple(tree for tree in task.rejected_trees if tree != task.current_change.tree)
    task = task.but(verdict=result, panel=panel, rejected_trees=rejected)
    if not is_about_review:
        return task
    return submit(task) if result == "approve" else rounds.incomplete(task)


def _without_script(task: Task) -> Task:
    """If only the dismissed finding's script kept the head from its review, the head gets that review."""
    is_last_failure = task.failed_rounds and task.failed_rounds[-1].cause == "repro"
    if repro.unfixed(task) or not (is_last_failure and task.passed_gates):
        return task
    task = task.but(rejected_trees=tuple(tree for tree in task.rejected_trees if tree != task.current_change.tree))
    is_about_review = task.escalation is not None and task.escalation.kind in ABOUT_THE_REVIEW
    is_that_head = any(script.ran_on == task.head for finding in task.findings for script in finding.scripts)
    return rounds.after_scripts(next_epoch(task)) if is_about_review and is_that_head else task


def fresh_allowances(task: Task) -> Task:
    """Count rounds from zero again, against both `limits.rounds` and `limits.repairs`."""
    return task.but(rejections=0, repairs=0, rejected_trees=(), findings=ledger.reset_open_findings(task.findings))


def add_note(task: Task, actor: str, message: str, question: str | None = None) -> Task:
    if not message:
        return task
    if question and len(question) > _MAX_QUESTION_IN_NOTE:
        question = f"{question[:_MAX_QUESTION_IN_NOTE]}…"
    return task.but(notes=(*task.notes, Note(round=task.round, by=actor, text=message, answers=question)))
