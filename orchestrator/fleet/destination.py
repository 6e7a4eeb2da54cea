"""Lands a change in a fleet with no forge: one atomic push to the shared remote.

An attempt begins by putting a ticket, a commit of its own, under the task's landing ref. Its last push moves the base
and that ref together, each with a lease. So the remote itself refuses an attempt that another has replaced.
"""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from orchestrator.destinations.base import ApprovedMerge, Destination
from orchestrator.destinations.local import finish_landing, land_recoverably
from orchestrator.domain.errors import ForgeUnavailable, SetupError, StoreError
from orchestrator.domain.events import Merged
from orchestrator.domain.tasks import Task
from orchestrator.execution.errors import StepFailure
from orchestrator.fleet.host import FleetHost
from orchestrator.fleet.shared_remote import LeaseLost
from orchestrator.project.project import Project
from orchestrator.threads import NETWORK
from orchestrator.workspace.files import locked
from orchestrator.workspace.git import inherit_lock
from orchestrator.workspace.merges import BranchMoved


class SharedBranch(Destination):
    pool = NETWORK

    def __init__(self, project: Project, fleet: FleetHost, task: Task) -> None:
        self._project, self._fleet, self._remote, self._task = project, fleet, fleet.remote, task
        self._landing = fleet.remote.ref(f"task-{task.id}/landing")
        self._ticket: str | None = None

    def base_tip(self) -> str:
        return self._remote.tip(self._task.base_branch)

    def describe(self, merge: ApprovedMerge) -> str:
        return f"merging {merge.approval.head[:12]} into {self._task.base_branch} on {self._remote}"

    def prepare(self, merge: ApprovedMerge) -> str | Merged:
        last, onto = self._remote.fetch(self._landing, self._landing), self.base_tip()
        if last and self._project.repository.is_ancestor(last, onto):
            return self._landed(merge, last)
        message = f"Attempt {uuid.uuid4()}"
        self._ticket = self._project.private_git.commit(self._task.current_change.tree, [merge.approval.head], message)
        with self._leased():
            self._remote.push({self._landing: self._ticket}, leases={self._landing: last})
        follow_base(self._project, self._task.base_branch, onto)  # The rules are read from this clone.
        return onto

    def land(self, merge: ApprovedMerge, onto: str, commit: str) -> Merged:
        base = f"refs/heads/{self._task.base_branch}"
        with self._leased():
            self._remote.push({base: commit, self._landing: commit}, leases={base: onto, self._landing: self._ticket})
        return self._landed(merge, commit)

    def _landed(self, merge: ApprovedMerge, commit: str) -> Merged:
        follow_base(self._project, self._task.base_branch, commit)
        merge.context.log("merge", "notice", f"it is on {self._remote}; `git pull` brings it to other clones")
        return merge.merged(commit)

    def leave_unmerged(self, merge: ApprovedMerge) -> Merged:
        branch = f"refs/heads/{self._task.branch}"
        self._fleet.check_lease()
        try:
            self._remote.push({branch: merge.approval.head}, leases={branch: None})
        except LeaseLost:
            problem = f"{self._remote} has a branch {self._task.branch} that is not this task's."
            advice = "It is never overwritten: rename or delete it there."
            raise StepFailure.of("environment", f"{problem} {advice}") from None
        return merge.merged(None)

    def take_over(self) -> None:
        """Void the last host's ticket, so that its push can no longer land."""
        task = self._task
        try:
            self._fleet.fetch_commits(task)
            last = self._remote.fetch(self._landing, self._landing)
            if last and last != task.head and not self._project.repository.is_ancestor(last, self.base_tip()):
                self._fleet.check_lease()
                self._remote.push({self._landing: task.head}, leases={self._landing: last})
        except StoreError:
            raise
        except (LeaseLost, SetupError, OSError) as error:  # Until it is void the step may not end, even in a failure.
            raise ForgeUnavailable("transient", f"Cannot yet shut out the merge's last attempt. {error}") from None

    @contextmanager
    def _leased(self) -> Iterator[None]:
        self._fleet.check_lease()
        try:
            yield
        except LeaseLost:
            raise BranchMoved from None


def follow_base(project: Project, branch: str, tip: str) -> None:
    """Fast-forward this clone's base, unless it has commits of its own or an edit is in the way."""
    repository, state = project.repository, project.state
    with locked(state / "follow-base.lock") as lock, inherit_lock(lock), suppress(BranchMoved, SetupError):
        finish_landing(repository, state)
        old = repository.resolve(f"refs/heads/{branch}")
        if old and old != tip and repository.is_ancestor(old, tip):
            land_recoverably(repository, state, branch, old, tip)
