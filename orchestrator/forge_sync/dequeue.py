"""Takes a pull request out of the forge's merge queue, once its merge may not go ahead."""

from collections.abc import Iterable

from orchestrator.core import auto_merge, merge_queue
from orchestrator.domain.errors import FlowError, Refused
from orchestrator.domain.events import LeftForgeQueue
from orchestrator.domain.tasks import Task
from orchestrator.forge_sync.tasks import forge_of, log_notice
from orchestrator.project.project import Project


def dequeue_if_stopped(project: Project, task: Task) -> Task:
    if (event := _reason_to_leave(project, task)) is None:
        return task
    forge, number = forge_of(project, task), task.pull_request.number
    forge.dequeue(number)
    if forge.pull(number).state == "merged":
        log_notice(project, task, "the merge queue had merged the pull request before it could be stopped")
    return project.advance(task.id, event)


def _reason_to_leave(project: Project, task: Task) -> LeftForgeQueue | None:
    if task.must_leave_forge_queue:
        return LeftForgeQueue(reason="the merge was stopped")
    if not task.is_in_forge_queue or task.merge_has_begun or not (reason := _why_not_now(project, task)):
        return None
    # If the forge or a person has removed it first, the approval is spent, and must not outlast the pause.
    is_queued = forge_of(project, task).queue_standing(task.pull_request.number).is_queued
    return LeftForgeQueue(reason=reason, keeps_approval=True) if is_queued else None


def _why_not_now(project: Project, task: Task) -> str | None:
    """What would keep the merge step from adding it to the queue, if it were not there already."""
    pause = project.store.reader.pauses().get(None)
    if pause and merge_queue.is_stopped_by(pause, task, unattended=False):
        return "the daemon is paused"
    config = project.config_for(task.base_branch)
    if task.approval and task.approval.is_automatic:
        is_auto = config.merge.policy == "auto"
        return auto_merge.stopped_by_config(task, still_automatic=is_auto, requires_evidence=config.evidence.required)
    return "the merge policy is now `never`" if config.merge.policy == "never" else None


def dequeue_after_command(project: Project, task: Task) -> None:
    family = (task, *map(project.store.task, task.parts))
    _dequeue_with_no_daemon(project, (each for each in family if each.must_leave_forge_queue))


def dequeue_after_pause(project: Project) -> None:
    tasks = map(project.store.task, project.store.open_versions())
    _dequeue_with_no_daemon(project, (task for task in tasks if task.is_in_forge_queue))


def _dequeue_with_no_daemon(project: Project, tasks: Iterable[Task]) -> None:
    """Nothing else would keep the forge from merging what an operator has just stopped."""
    refusals = [refusal for task in tasks if not project.daemon.find() and (refusal := _try_dequeue(project, task))]
    if refusals:
        raise Refused(refusals[0].code, "\n".join(refusal.message for refusal in refusals))


def _try_dequeue(project: Project, task: Task) -> Refused | None:
    pull = task.pull_request
    try:
        has_left = dequeue_if_stopped(project, task) != task
        is_too_late = has_left and project.forge().pull(pull.number).state == "merged"
    except FlowError as error:
        problem = f"That is recorded, but {pull.url} may still be in the merge queue: {error.message}"
        return Refused("still_queued", f"{problem}\nRemove it from the queue there.")
    if is_too_late:
        return Refused("already_merged", f"That came too late: the merge queue had merged {pull.url}.")
    return None
