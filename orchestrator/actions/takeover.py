"""Taking a task into one's own hands, and handing it back."""

from pathlib import Path

from orchestrator.actions.tasks import checked_message
from orchestrator.core.state_machine import refusal
from orchestrator.domain import events
from orchestrator.domain.errors import Refused
from orchestrator.domain.rounds import Handover
from orchestrator.domain.tasks import Task
from orchestrator.project.project import Project
from orchestrator.workspace.manual_checkout import ManualCheckout
from orchestrator.workspace.remotes import tracking_ref
from orchestrator.workspace.task_refs import TaskRefs


def take(project: Project, task_id: int) -> Task:
    """Taking it again changes nothing, so that the checkout can be asked for at any time."""
    task = project.store.task(task_id)
    return task if task.phase == "taken" else project.advance(task_id, events.Taken(actor=project.operator))


def check_out(project: Project, task: Task) -> Path:
    """For a task whose agents have been stopped."""
    work, repository = task.current_takeover.work, project.repository
    if task.pending or work is None:
        raise Refused("not_ready", f"Task {task.id} is still being handed over. Run `agent-flow take {task.id}` again.")
    project.host.fetch_branch(task)
    on_the_forge = task.on_forge and repository.resolve(tracking_ref(f"refs/heads/{task.base_branch}"))
    shared = on_the_forge or (project.host.is_shared and project.host.base_tip(task.base_branch))
    newest = shared or repository.resolve(f"refs/heads/{task.base_branch}") or work.base
    bench = manual_checkout(project, task)
    bench.create(task.branch, work.commit, task.base_branch, newest)
    return bench.path


def handback(project: Project, task_id: int, message: str = "", *, to_agent: bool = False) -> Task:
    task = project.store.task(task_id)
    event = events.HandedBack(
        actor=project.operator, commit="", message=message and checked_message(message), to_agent=to_agent
    )
    if task.phase != "taken":
        raise refusal(task, event)
    bench, work = manual_checkout(project, task), task.current_takeover.work
    if work is None or not bench.exists:
        raise Refused("no_checkout", f"There is no checkout at {bench.path}. `agent-flow take {task.id}` makes it.")
    commit = bench.head(work.commit)
    if bench.has_more_on(task.branch):
        raise Refused("wrong_commit", f"{bench.path} is not on {task.branch}, and lacks commits from it. Switch back.")
    _require_lineage(project, task, work, commit)
    project.repository.set_ref(TaskRefs(project.repository, task).by_hand, commit)
    project.host.share_commit(task.id, "by-hand", commit)
    return project.advance(task_id, event.but(commit=commit))


def _require_lineage(project: Project, task: Task, work: Handover, commit: str) -> None:
    repository = project.repository
    if repository.git.maybe("merge-base", work.base, commit) is None:
        raise Refused("wrong_commit", f"{commit[:12]} shares no history with {task.base_branch}.")
    pushed = task.pull and task.pull.head
    if pushed and repository.is_ancestor(pushed, work.commit) and not repository.is_ancestor(pushed, commit):
        advice = "Put your commits on top of it, and merge or revert instead of rebasing."
        raise Refused("wrong_commit", f"The pull request has {pushed[:12]}, which yours no longer build on. {advice}")
    elsewhere = TaskRefs(repository, task).added_by_hand()
    if elsewhere and not any(repository.is_ancestor(elsewhere, known) for known in (work.commit, commit)):
        problem = f"{task.branch} in {repository.root} has commits that the checkout lacks."
        raise Refused("wrong_commit", f"{problem} Run `git merge {elsewhere[:12]}` in the checkout.")


def manual_checkout(project: Project, task: Task) -> ManualCheckout:
    """A new one for each time that it is taken, where no clean-up reaches, so nothing in one is ever overwritten."""
    return ManualCheckout(project.private_git, project.state / "taken" / f"task-{task.id}-round-{task.round}")
