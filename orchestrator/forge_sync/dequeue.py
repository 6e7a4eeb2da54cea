"""Takes a pull request out of the forge's merge queue, once its task no longer holds an approval."""

from orchestrator.domain.errors import FlowError, Refused
from orchestrator.domain.events import LeftForgeQueue
from orchestrator.domain.tasks import Task
from orchestrator.forge_sync.permissions import forge_of, log_notice
from orchestrator.project.project import Project


def dequeue_if_stopped(project: Project, task: Task) -> Task:
    if not task.must_leave_forge_queue:
        return task
    forge, number = forge_of(project, task), task.pull_request.number
    forge.dequeue(number)
    if forge.pull(number).state == "merged":
        log_notice(project, task, "the merge queue had merged the pull request before it could be stopped")
    return project.advance(task.id, LeftForgeQueue(reason="the merge was stopped"))


def dequeue_after_command(project: Project, task: Task) -> None:
    """With no daemon, nothing else would keep the forge from merging what an operator has just stopped."""
    for each in (task, *map(project.store.task, task.parts)):
        if not each.must_leave_forge_queue or project.daemon.find():
            continue
        pull = each.pull_request
        try:
            dequeue_if_stopped(project, each)
            is_merged = project.forge().pull(pull.number).state == "merged"
        except FlowError as error:
            problem = f"That is recorded, but {pull.url} may still be in the merge queue: {error.message}"
            raise Refused("still_queued", f"{problem}\nRemove it from the queue there.") from None
        if is_merged:
            raise Refused("already_merged", f"That came too late: the merge queue had merged {pull.url}.")
