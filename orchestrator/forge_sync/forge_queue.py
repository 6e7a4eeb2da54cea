"""Follows a pull request through the forge's own merge queue."""

from orchestrator import clock
from orchestrator.domain.events import LeftForgeQueue, MergeResumed
from orchestrator.domain.tasks import Task
from orchestrator.domain.text import listing, one_line
from orchestrator.forge_sync import ci
from orchestrator.forge_sync.tasks import forge_of, log_notice
from orchestrator.forges.models import OUR_CHECK, QueueStanding
from orchestrator.project.project import Project


def follow(project: Project, task: Task) -> Task:
    """The queue has a time limit of its own. A merge shows up as a change to the pull request."""
    forge, pull = forge_of(project, task), task.pull_request
    standing = forge.queue_standing(pull.number)
    if standing.is_queued:
        if _is_to_check(project, task, standing.group) and ci.CiReader(project, task).is_required(OUR_CHECK):
            return project.advance(task.id, MergeResumed(head=pull.head, reason="the merge group needs our status"))
        return task
    is_overdue = clock.now() >= pull.waiting_since + ci.config_of(project, task).ci_timeout
    if not (standing.removed_for or is_overdue) or forge.pull(pull.number).state != "open":
        return task
    event = _removal(project, task, standing)
    log_notice(project, task, f"removed from the merge queue: {event.reason}")
    return project.advance(task.id, event)


def _is_to_check(project: Project, task: Task, group: str | None) -> bool:
    """A group that has failed is checked again once those ahead have landed, when the failure is the task's to mend."""
    queued = task.pull_request.queued
    if group is None or queued is None or group == queued.checked_group:
        return False
    if (failed := queued.failed_group) and failed.commit == group:
        return project.repository.is_ancestor(failed.parent, project.remote().tip(task.base_branch))
    return True


def _removal(project: Project, task: Task, standing: QueueStanding) -> LeftForgeQueue:
    """Only a required check can fail a merge group, and only one that passes on the base is the change's fault."""
    forge, reader = forge_of(project, task), ci.CiReader(project, task)
    reason = one_line(standing.removed_for or "no reason was given", 200)
    tip, conflicts = ci.conflicts_with_base(project, task)
    checks = forge.checks(standing.group) if standing.group and reason != "manual" else []
    failed = [check for check in checks if check.state == "failed" and reader.is_required(check.name)]
    red_on_base = {check.name for check in forge.checks(tip) if check.state == "failed"} if failed else set()
    own = [check for check in failed if check.name not in red_on_base or task.fixes_base]
    if failed and not own:
        reason += f" ({listing(one_line(check.name, 80) for check in failed)} fails on {task.base_branch} too)"
    return LeftForgeQueue(reason=reason, onto=tip, conflicts=conflicts, failed=ci.as_gate_results(project, task, own))
