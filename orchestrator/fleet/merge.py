"""The merge step of a fleet with no forge: one atomic push to the shared remote.

An attempt begins by putting a ticket of its own under the task's landing ref. Its last push moves the base and
that ref together, each with a lease. So the remote itself refuses an attempt that another has replaced.
"""

import uuid
from contextlib import suppress

from orchestrator.domain.errors import ForgeUnavailable, SetupError
from orchestrator.domain.events import MergeBounced, Merged
from orchestrator.domain.steps import Approval
from orchestrator.execution.context import Context, StepFailure
from orchestrator.fleet.host import FleetHost
from orchestrator.fleet.shared_remote import LeaseLost, SharedRemote
from orchestrator.project.project import Project
from orchestrator.steps.merge import TRIES, finish_landing, land_recoverably, rehearse
from orchestrator.store.database import StoreError
from orchestrator.workspace.files import locked
from orchestrator.workspace.git import inherit_lock
from orchestrator.workspace.merges import BranchMoved


def merge_shared(context: Context, remote: SharedRemote, approval: Approval) -> Merged | MergeBounced:
    task = context.task
    if context.config.merge.policy == "never":
        return _leave_on_branch(context, remote, approval)
    context.tell("merge", "begins", f"merging {approval.head[:12]} into {task.base_branch} on {remote}")
    for _ in range(TRIES):
        with suppress(LeaseLost):
            ending = _attempt(context, remote, approval)
            if isinstance(ending, Merged) and ending.commit:
                follow_base(context.project, task.base_branch, ending.commit)
                context.tell("merge", "notice", f"it is on {remote}; `git pull` brings it to other clones")
            return ending
    raise StepFailure.of("environment", f"{task.base_branch} moved {TRIES} times during the merge.")


def void_ticket(context: Context, fleet: FleetHost) -> None:
    """First of all, on a host that takes a merge over. Until this is done the step may not end, even in a failure."""
    task, remote = context.task, fleet.remote
    landing = remote.ref(f"task-{task.id}/landing")
    try:
        fleet.fetch_commits(task)
        last = remote.fetch(landing, landing)
        if (
            last
            and last != task.head
            and not context.project.repository.is_ancestor(last, remote.tip(task.base_branch))
        ):
            context.check_lease()
            remote.push({landing: task.head}, leases={landing: last})
    except StoreError:
        raise
    except (LeaseLost, SetupError, OSError) as error:
        raise ForgeUnavailable("transient", f"Cannot yet shut out the merge's last attempt. {error}") from None


def _attempt(context: Context, remote: SharedRemote, approval: Approval) -> Merged | MergeBounced:
    task, project = context.task, context.project
    landing, base = remote.ref(f"task-{task.id}/landing"), f"refs/heads/{task.base_branch}"
    last, onto = remote.fetch(landing, landing), remote.tip(task.base_branch)
    if last and project.repository.is_ancestor(last, onto):
        return Merged(step=context.step.key, commit=last)  # An earlier attempt landed, and could not say so.
    ticket = project.private_git.commit(task.frozen.tree, [approval.head], f"Attempt {uuid.uuid4()}")
    context.check_lease()
    remote.push({landing: ticket}, leases={landing: last})
    if not isinstance(commit := rehearse(context, approval, onto), str):
        return commit
    context.check_lease()
    remote.push({base: commit, landing: commit}, leases={base: onto, landing: ticket})
    return Merged(step=context.step.key, commit=commit)


def _leave_on_branch(context: Context, remote: SharedRemote, approval: Approval) -> Merged:
    branch = f"refs/heads/{context.task.branch}"
    context.check_lease()
    try:
        remote.push({branch: approval.head}, leases={branch: None})
    except LeaseLost:
        problem = f"{remote} has a branch {context.task.branch} that is not this task's."
        raise StepFailure.of("environment", f"{problem} It is never overwritten: rename or delete it there.") from None
    return Merged(step=context.step.key, commit=None)


def follow_base(project: Project, branch: str, tip: str) -> None:
    """Fast-forward this clone's base, unless it has commits of its own or an edit is in the way."""
    with locked(project.state / "merge.lock") as lock, inherit_lock(lock), suppress(BranchMoved, SetupError):
        finish_landing(project)
        old = project.repository.resolve(f"refs/heads/{branch}")
        if old and old != tip and project.repository.is_ancestor(old, tip):
            land_recoverably(project, branch, old, tip)
