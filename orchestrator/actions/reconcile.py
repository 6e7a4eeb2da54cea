"""Finds what people have done to a task with git, for an operator's command or for a step."""

from contextlib import suppress

from orchestrator.core.state_machine import Stale, accepts
from orchestrator.domain.events import CommittedTo
from orchestrator.domain.kept_work import KeptWork
from orchestrator.domain.tasks import Task
from orchestrator.execution.implementer_checkout import RoundStart
from orchestrator.execution.reconcile import Reconciler
from orchestrator.execution.side_work import SideWorkKeeper
from orchestrator.project import paths
from orchestrator.project.keeper import Keeper
from orchestrator.project.project import Project
from orchestrator.workspace.task_refs import TaskRefs


def reconciler(project: Project, task: Task) -> Reconciler:
    keeper = Keeper(task, project.repository, project.recorder)
    side_work = SideWorkKeeper(project.private_git, keeper, project.secrets)
    return Reconciler(task, keeper, side_work, project.state)


def keep_stray_work(project: Project, task: Task, work: RoundStart | None = None) -> tuple[KeptWork, ...]:
    """What the operator has in this machine's `take` checkouts, and has not handed back. Returns what is new."""
    if not paths.taken_checkouts(project.state, task.id):
        return ()
    found = reconciler(project, task).reconcile(work).found
    for each in found:
        project.host.share_commit(task.id, "kept", each.commit)
    return found


def has_commits_to_take_in(project: Project, task: Task) -> bool:
    """Never in a fleet, where the next round may run on a host that lacks them."""
    return not project.host.is_shared and TaskRefs(project.repository, task).new_on_branch() is not None


def take_in_commits(project: Project, task: Task) -> Task:
    """Start a round for the commits that were made on a finished task's branch, if there are any."""
    event = CommittedTo(head=task.head or "", actor=project.operator)
    if accepts(task, event) and has_commits_to_take_in(project, task):
        with suppress(Stale):
            return project.advance(task.id, event)
    return task
