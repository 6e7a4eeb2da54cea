"""What the steps need of the place where a task's change will land."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from orchestrator.config.settings import MergeConfig
from orchestrator.core.state_machine import decide
from orchestrator.domain.approvals import Approval
from orchestrator.domain.changes import Change
from orchestrator.domain.errors import Refused
from orchestrator.domain.events import AboutToMerge, MergeBounced, Merged, StepEnded
from orchestrator.domain.tasks import Task
from orchestrator.execution.context import StepContext
from orchestrator.execution.errors import StepFailure
from orchestrator.threads import Pool
from orchestrator.workspace.repository import Repository
from orchestrator.workspace.task_refs import TaskRefs


@dataclass(frozen=True)
class ApprovedMerge:
    context: StepContext
    approval: Approval
    message: str
    config: MergeConfig

    def merged(self, commit: str | None) -> Merged:
        return Merged(step=self.context.key, commit=commit)

    def found_in(self, commit: str) -> Merged:
        return Merged(step=self.context.key, commit=None, found_in=commit)


class Destination(ABC):
    """Each task has its own. Its methods block, so a step calls them on `pool`. steps/merge.py has the merge loop."""

    pool: Pool

    @abstractmethod
    def base_tip(self) -> str:
        """The newest commit of the task's base branch."""

    def pushed_tip(self) -> str | None:
        """The tip of the task's branch there, if other people can push to it."""
        return None

    def pushed_ci_edits(self, change: Change) -> tuple[tuple[str, str], ...]:
        """The change's edits to CI files that somebody with write access has put there, which need no waiver."""
        return ()

    @abstractmethod
    def describe(self, merge: ApprovedMerge) -> str:
        """For the task's log."""

    @abstractmethod
    def prepare(self, merge: ApprovedMerge) -> str | StepEnded:
        """Called before an attempt and after its gates. Returns the commit to merge onto, or the step's last event.

        That is `Merged` if an earlier attempt landed and was killed before it could say so.
        """

    def can_land_on(self, onto: str) -> bool:
        """False if what it would land is not our own merge, until the task has taken this commit in."""
        return True

    @abstractmethod
    def land(self, merge: ApprovedMerge, onto: str, commit: str) -> StepEnded:
        """Move the base to a commit that has been checked. Raises BranchMoved if it is no longer at `onto`."""

    def on_failure(self, merge: ApprovedMerge, bounced: MergeBounced) -> StepEnded:
        """The change does not fit the commit that `prepare` gave. Returns the step's last event."""
        return bounced

    def already_has(self, merge: ApprovedMerge, onto: str) -> Merged:
        """The base has the whole change, so there is nothing to land."""
        return merge.found_in(onto)

    @abstractmethod
    def leave_unmerged(self, merge: ApprovedMerge) -> StepEnded:
        """Under `merge.policy = "never"`: see that the approved commit is where a person can merge it."""

    def take_over(self) -> None:
        """In a fleet, first of all on a host that takes a merge over from another."""
        return

    def finish(self) -> None:
        """The task is done or cancelled."""
        return


@contextmanager
def refusal_fails_step() -> Iterator[None]:
    try:
        yield
    except Refused as refusal:
        raise StepFailure.of("environment", refusal.message) from None


def require_mergeable(task: Task, facts: AboutToMerge) -> None:
    """Fail the step if `decide` refuses the merge, given these facts."""
    with refusal_fails_step():
        decide(task, facts)


def refuse_commits_by_hand(repository: Repository, task: Task) -> None:
    require_mergeable(task, AboutToMerge(has_commits_by_hand=bool(TaskRefs(repository, task).new_on_branch())))
