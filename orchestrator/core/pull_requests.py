"""A task on a forge: the push, the wait for CI, and what people do to its pull request."""

from orchestrator.core import merging
from orchestrator.core.auto_merge import seek_approval
from orchestrator.core.escalations import escalate
from orchestrator.core.rounds import repair
from orchestrator.core.transitions import Stale, cancel, checked_commit, enter, finish, take_in_commits
from orchestrator.domain import events, states
from orchestrator.domain.rounds import FailedRound
from orchestrator.domain.steps import PublishStep, Step
from orchestrator.domain.tasks import Task
from orchestrator.domain.text import listing


def published(task: Task, event: events.Published, step: Step) -> Task:
    pull, last = event.pull.but(pushed_at=event.at, waiting_since=event.at), task.pull
    if last:
        pull = pull.but(has_ci=last.has_ci, previous_head=last.head)
        if last.head == pull.head:
            pull = pull.but(previous_head=last.previous_head, pushed_at=last.pushed_at)
    task = task.but(pull=pull, source=task.source.but(repo=event.repo))
    return enter(task, states.WaitingForCi(commit=checked_commit(task)))


def ci_ended(task: Task, event: events.CiEnded) -> Task:
    _require_head(task, event.head)
    task = task.but(pull=task.pull_request.but(has_ci=task.pull_request.has_ci or event.has_checks))
    if event.failed:
        task = task.but(gates=(*task.gates, *event.failed), verdict=None)
        detail = f"CI failed: {listing(gate.name for gate in event.failed)}"
        return repair(task, FailedRound(round=task.round, cause="ci", detail=detail))
    if event.overdue:
        return escalate(task, "step_timeout", event.overdue, redo=[PublishStep()])
    if task.approval:
        return merging.start_merge(task, task.approval.approver, event.at)
    return seek_approval(task, event.at)


def deferred(task: Task, event: events.MergeDeferred, step: Step) -> Task:
    """The approval holds while CI runs again on the same commit."""
    state = states.WaitingForCi(commit=checked_commit(task), approval=task.approval, merge_problem=event.reason)
    return enter(task.but(pull=task.pull_request.but(waiting_since=event.at)), state)


def pushed_to(task: Task, event: events.PushedTo | events.CommittedTo) -> Task:
    _require_head(task, event.head)
    return take_in_commits(task)


def overtaken(task: Task, event: events.Overtaken, step: Step) -> Task:
    return take_in_commits(task, f"Somebody has pushed to {task.branch}." if task.phase == "merging" else None)


def ended(task: Task, event: events.PullEnded) -> Task:
    return finish(task, merged=event.merged) if event.merged else cancel(task)


def source_changed(task: Task, event: events.SourceChanged) -> Task:
    source = task.source.but(depends_on=tuple(n for n in task.source.depends_on if n not in event.closed))
    return task.but(source=source.but(label=event.label, labelling=event.labelling) if event.label else source)


def declined(task: Task, event: events.Declined) -> Task:
    return task.but(replies=(*task.replies, event.reply))


def _require_head(task: Task, head: str) -> None:
    if head != task.head:
        raise Stale(f"task {task.id} is no longer at {head}")
