"""A task's refs in the operator's repository."""

from dataclasses import dataclass

from orchestrator.domain.tasks import Task
from orchestrator.workspace.repository import Repository


@dataclass(frozen=True)
class TaskRefs:
    """The branch is for people. The refs under refs/agent-flow/ keep the work, whatever happens to it."""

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
        """The checkout's files, from the last time that work on them was cut short."""
        return self._ref("rescue")

    @property
    def by_hand(self) -> str:
        """What the operator was given by `take`, and then what they handed back."""
        return self._ref("by-hand")

    def clear_stale_locks(self) -> None:
        """Only for a caller that knows that the last git process to write these refs is dead."""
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
        foreign = self.added_by_hand()
        if foreign and not self.repository.is_ancestor(foreign, head):
            self.repository.set_ref(self._ref(f"replaced-{foreign[:12]}"), foreign)
        # Moving a branch that is checked out would change the operator's HEAD under them.
        branch = [] if self.repository.checkout_of(self.task.branch) else [f"refs/heads/{self.task.branch}"]
        self.repository.set_refs([*branch, self._ref("head")], head)
