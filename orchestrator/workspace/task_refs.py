"""A task's refs in the operator's repository."""

from contextlib import suppress
from dataclasses import dataclass

from orchestrator.domain.tasks import Task
from orchestrator.workspace.git import GitError
from orchestrator.workspace.repository import Repository


@dataclass(frozen=True)
class TaskRefs:
    """The task's branch is for people to use. Refs under refs/agent-flow/ keep the work if that branch is lost."""

    repository: Repository
    task: Task

    def _ref(self, name: str) -> str:
        return f"refs/agent-flow/task-{self.task.id}/{name}"

    @property
    def landing(self) -> str:
        """The commit that a merge was about to put on the base."""
        return self._ref("landing")

    @property
    def rescue(self) -> str:
        """A snapshot of the checkout, taken the last time that work in it was interrupted."""
        return self._ref("rescue")

    @property
    def by_hand(self) -> str:
        """The commit that `take` gave the operator, and later the commit that they handed back."""
        return self._ref("by-hand")

    def clear_stale_locks(self) -> None:
        """Delete leftover ref locks. Call it only when the last git process to write these refs is known to be dead."""
        refs = self.repository.git_dir / "refs"
        for lock in (*refs.glob(f"agent-flow/task-{self.task.id}/*.lock"), refs / f"heads/{self.task.branch}.lock"):
            lock.unlink(missing_ok=True)

    def added_by_hand(self) -> str | None:
        """The branch's tip, if somebody else has put commits on it."""
        tip = self.repository.resolve(f"refs/heads/{self.task.branch}")
        if tip is None or tip == self.task.head:
            return None
        ours = (self.task.head, self.repository.resolve(self._ref("head")))
        return None if any(commit and self.repository.is_ancestor(tip, commit) for commit in ours) else tip

    def publish(self, head: str) -> None:
        """Point the task's refs at `head`. If that drops somebody else's commits, a `replaced-*` ref keeps them."""
        if self.task.head is None:
            with suppress(GitError):  # In a first round the refs are usually new, and then there is nothing to check.
                self.repository.set_refs([f"refs/heads/{self.task.branch}", self._ref("head")], head, only_new=True)
                return
        foreign = self.added_by_hand()
        if foreign and not self.repository.is_ancestor(foreign, head):
            self.repository.set_ref(self._ref(f"replaced-{foreign[:12]}"), foreign)
        # Moving a branch that is checked out would change the operator's HEAD under them.
        branch = [] if self.repository.checkout_of(self.task.branch) else [f"refs/heads/{self.task.branch}"]
        self.repository.set_refs([*branch, self._ref("head")], head)
