"""A task on a forge: the push, the waits of its merge, and what people do to its pull request."""

from orchestrator.core import merge_queue
from orchestrator.core.transitions import (
    Stale,
    cancel,
    checked_commit,
    enter,
    finish,
    leave_queue,
    next_epoch,
    require_head,
    take_in_commits,
)
from orchestrator.domain import events, states
from orchestrator.domain.steps import Step
from orchestrator.domain.tasks import Task


def published(task: Task, event: events.Published, step: Step) -> Task:
    pull, last = event.pull.but(pushed_at=event.at, waiting_since=event.at), task.pull
    if last and last.head == pull.head:
        pull = last.but(draft=pull.draft, earlier_reviews=pull.earlier_reviews, waiting_since=event.at)
    elif last:
        pull = pull.but(has_ci=last.has_ci, previous_head=last.head, queued=last.queued)
    task = task.but(pull=pull, source=task.source.but(repo=event.repo))
    return enter(task, states.WaitingForCi(commit=checked_commit(task)))


def deferred(task: Task, event: events.MergeDeferred, step: Step) -> Task:
    """The approval holds while CI runs again, on the same commit or on its clean merge with the base."""
    pull = task.pull_request
    pull = pull.but(waiting_since=event.at, update=event.update or pull.update, queued=event.queued or pull.queued)
    state = states.WaitingForCi(commit=checked_commit(task), approval=task.approval, merge_problem=event.reason)
    return enter(task.but(pull=pull), state)


def held_back(task: Task, event: events.MergeHeldBack, step: Step) -> Task:
    """It takes a person to clear an obstacle, so the task is in the inbox meanwhile."""
    assert task.approval is not None
    state = states.WaitingForApproval(
        commit=checked_commit(task),
        merge_problem=f"{event.reason.rstrip('.')}. The approval holds, and it is merged once that is cleared.",
        obstacle=states.Obstacle(approval=task.approval, fingerprint=event.fingerprint),
    )
    return enter(leave_queue(task), state)


def resumed(task: Task, event: events.MergeResumed) -> Task:
    require_head(task, event.head)
    approval = task.obstacle.approval if task.obstacle else task.approval if task.is_in_forge_queue else None
    if approval is None:
        raise Stale(f"task {task.id} no longer holds an approval")
    return merge_queue.join(next_epoch(task), approval, event.at)


def pushed_to(task: Task, event: events.PushedTo | events.CommittedTo) -> Task:
    require_head(task, event.head)
    return take_in_commits(task)


def overtaken(task: Task, event: events.Overtaken, step: Step) -> Task:
    return take_in_commits(task, f"Somebody has pushed to {task.branch}." if task.phase == "merging" else None)


def ended(task: Task, event: events.PullEnded) -> Task:
    if not event.merged:
        return cancel(task)
    queued, approval = task.pull and task.pull.queued, task.approval if event.by_queue else None
    # The check of what lands was of another tree, unless it was of the queue's own commit.
    landing = task.landing if not queued or queued.checked_group == event.merged else None
    task = task.but(pull=task.pull and task.pull.but(queued=None), landing=landing)
    return finish(task, approval=approval, merged=event.merged)


def source_changed(task: Task, event: events.SourceChanged) -> Task:
    source = task.source.but(depends_on=tuple(n for n in task.source.depends_on if n not in event.closed))
    return task.but(source=source.but(label=event.label, labelling=event.labelling) if event.label else source)


def declined(task: Task, event: events.Declined) -> Task:
    return task.but(replies=(*task.replies, event.reply))
