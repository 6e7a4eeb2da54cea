"""`take` and `handback`: working on a task by hand."""

from pathlib import Path

from orchestrator.actions.reconcile import keep_stray_work
from orchestrator.actions.tasks import checked_message
from orchestrator.core.state_machine import decide
from orchestrator.domain import events
from orchestrator.domain.errors import Refused
from orchestrator.domain.facts import HandbackFacts
from orchestrator.domain.rounds import Handover
from orchestrator.domain.tasks import Task
from orchestrator.execution.implementer_checkout import RoundStart
from orchestrator.project import paths
from orchestrator.project.project import Project
from orchestrator.workspace.manual_checkout import ManualCheckout
from orchestrator.workspace.remotes import tracking_ref
from orchestrator.workspace.task_refs import BY_HAND, TaskRefs


def take(project: Project, task_id: int) -> Task:
    """Taking it again changes nothing, so that the checkout can be asked for at any time."""
    task = project.store.task(task_id)
    return task if task.phase == "taken" else project.advance(task_id, events.Taken(actor=project.operator))


def check_out(project: Project, task: Task) -> Path:
    """Make the operator's checkout, once the hand-over step has stopped the agents."""
    work, repository = task.current_takeover.work, project.repository
    if task.pending or work is None:
        raise Refused("not_ready", f"Task {task.id} is still being handed over. Run `agent-flow take {task.id}` again.")
    project.host.fetch_branch(task)
    on_the_forge = task.on_forge and repository.resolve(tracking_ref(f"refs/heads/{task.base_branch}"))
    shared = on_the_forge or (project.host.is_shared and project.host.base_tip(task.base_branch))
    newest = shared or repository.resolve(f"refs/heads/{task.base_branch}") or work.base
    checkout = manual_checkout(project, task)
    if not checkout.exists:  # It borrows the repository's objects.
        TaskRefs(repository, task).pin(f"taken-base-{task.round}", newest)
    checkout.create(task.branch, work.commit, task.base_branch, newest)
    return checkout.path


def handback(project: Project, task_id: int, message: str = "", *, to_agent: bool = False) -> Task:
    task = project.store.task(task_id)
    event = events.HandedBack(
        actor=project.operator, commit="", message=message and checked_message(message), to_agent=to_agent
    )
    if task.phase != "taken":
        decide(task, event)  # There is no checkout to read. This raises, and names the commands that do apply.
    checkout, work = manual_checkout(project, task), task.current_takeover.work
    if work is None or not checkout.exists:
        raise Refused("no_checkout", f"There is no checkout at {checkout.path}. `agent-flow take {task.id}` makes it.")
    commit = checkout.head(work.commit, work.base)
    event = event.but(commit=commit, facts=_handback_facts(project, task, checkout, work, commit))
    decide(task, event)  # Raises if the commit is refused, before any ref points at it.
    TaskRefs(project.repository, task).pin(BY_HAND, commit)
    project.host.share_commit(task.id, BY_HAND, commit)
    keep_stray_work(project, task, RoundStart.at(task.round, work.base, commit))
    return project.advance(task_id, event)


def _handback_facts(
    project: Project, task: Task, checkout: ManualCheckout, work: Handover, commit: str
) -> HandbackFacts:
    repository, is_ancestor = project.repository, project.repository.is_ancestor
    pushed = task.pull.head if task.pull else None
    drops_push = pushed and is_ancestor(pushed, work.commit) and not is_ancestor(pushed, commit)
    on_branch = TaskRefs(repository, task).new_on_branch(work.branch_tip, work.commit, commit)
    return HandbackFacts(
        checkout=str(checkout.path),
        repository=str(repository.root),
        is_behind_its_branch=checkout.has_more_on(task.branch),
        shares_history=repository.git.maybe("merge-base", work.base, commit) is not None,
        dropped_push=pushed if drops_push else None,
        missing_commit=on_branch.tip if on_branch else None,
    )


def manual_checkout(project: Project, task: Task) -> ManualCheckout:
    """Each `take` gets a new folder, which no clean-up removes, so the operator's work is never overwritten."""
    return ManualCheckout(project.private_git, paths.taken_checkout(project.state, task.id, task.round))
