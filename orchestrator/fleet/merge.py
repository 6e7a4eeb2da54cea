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
from orchestrator.fleet.fleet import Fleet
from orchestrator.fleet.shared_remote import LeaseLost, SharedRemote
from orchestrator.project.project import Project
from orchestrator.steps.merge import TRIES, finish_landing, land_recoverably, rehearse
from orchestrator.store.database import StoreError
from orchestrator.workspace.files import locked
from orchestrator.workspace.git import inheriting
from orchestrator.workspace.merges import BaseMoved


def merge_shared(context: Context, hub: SharedRemote, approval: Approval) -> Merged | MergeBounced:
    task = context.task
    if context.config.merge.policy == "never":
        return _leave_on_branch(context, hub, approval)
    context.tell("merge", "begins", f"merging {approval.head[:12]} into {task.base_branch} on {hub}")
    for _ in range(TRIES):
        with suppress(LeaseLost):
            ending = _attempt(context, hub, approval)
            if isinstance(ending, Merged) and ending.commit:
                follow_base(context.project, task.base_branch, ending.commit)
                context.tell("merge", "notice", f"it is on {hub}; `git pull` brings it to other clones")
            return ending
    raise StepFailure.of("environment", f"{task.base_branch} moved {TRIES} times during the merge.")


def void_ticket(context: Context, fleet: Fleet) -> None:
    """First of all, on a host that takes a merge over. Until this is done the step may not end, even in a failure."""
    task, hub = context.task, fleet.hub
    landing = hub.ref(f"task-{task.id}/landing")
    try:
        fleet.gather(task)
        last = hub.fetch(landing, landing)
        if last and last != task.head and not context.project.repository.is_ancestor(last, hub.tip(task.base_branch)):
            context.check_lease()
            hub.push({landing: task.head}, leases={landing: last})
    except StoreError:
        raise
    except (LeaseLost, SetupError, OSError) as error:
        raise ForgeUnavailable("transient", f"Cannot yet shut out the merge's last attempt. {error}") from None


def _attempt(context: Context, hub: SharedRemote, approval: Approval) -> Merged | MergeBounced:
    task, project = context.task, context.project
    landing, base = hub.ref(f"task-{task.id}/landing"), f"refs/heads/{task.base_branch}"
    last, onto = hub.fetch(landing, landing), hub.tip(task.base_branch)
    if last and project.repository.is_ancestor(last, onto):
        return Merged(step=context.step.key, commit=last)  # An earlier attempt landed, and could not say so.
    ticket = project.private_git.commit(task.frozen.tree, [approval.head], f"Attempt {uuid.uuid4()}")
    context.check_lease()
    hub.push({landing: ticket}, leases={landing: last})
    if not isinstance(commit := rehearse(context, approval, onto), str):
        return commit
    context.check_lease()
    hub.push({base: commit, landing: commit}, leases={base: onto, landing: ticket})
    return Merged(step=context.step.key, commit=commit)


def _leave_on_branch(context: Context, hub: SharedRemote, approval: Approval) -> Merged:
    branch = f"refs/heads/{context.task.branch}"
    context.check_lease()
    try:
        hub.push({branch: approval.head}, leases={branch: None})
    except LeaseLost:
        problem = f"{hub} has a branch {context.task.branch} that is not this task's."
        raise StepFailure.of("environment", f"{problem} It is never overwritten: rename or delete it there.") from None
    return Merged(step=context.step.key, commit=None)


def follow_base(project: Project, branch: str, tip: str) -> None:
    """Fast-forward this clone's base, unless it has commits of its own or an edit is in the way."""
    with locked(project.state / "merge.lock") as lock, inheriting(lock), suppress(BaseMoved, SetupError):
        finish_landing(project)
        old = project.repository.resolve(f"refs/heads/{branch}")
        if old and old != tip and project.repository.is_ancestor(old, tip):
            land_recoverably(project, branch, old, tip)
