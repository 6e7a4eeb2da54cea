"""Makes a task's reconciler, for an operator's command or for a step."""

from functools import partial

from orchestrator.domain.kept_work import KeptWork
from orchestrator.domain.tasks import Task
from orchestrator.execution.implementer_checkout import RoundStart
from orchestrator.execution.reconcile import Reconciler
from orchestrator.execution.side_work import SideWorkKeeper
from orchestrator.project import paths
from orchestrator.project.keeper import Keeper
from orchestrator.project.project import Project


def reconciler(project: Project, task: Task) -> Reconciler:
    keeper = Keeper(task, project.repository, project.recorder)
    side_work = SideWorkKeeper(project.private_git, keeper, partial(project.secrets, with_logins=True))
    return Reconciler(task, keeper, side_work, project.state)


def keep_stray_work(project: Project, task: Task, work: RoundStart | None = None) -> tuple[KeptWork, ...]:
    """What the operator has in this machine's `take` checkouts, and has not handed back. Returns what is new."""
    if not paths.taken_checkouts(project.state, task.id):
        return ()
    found = reconciler(project, task).reconcile(work).found
    for each in found:
        project.host.share_commit(task.id, "kept", each.commit)
    return found
