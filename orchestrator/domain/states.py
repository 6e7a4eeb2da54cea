"""A task's state: one class for each phase, holding what that phase needs and nothing else.

A transition builds the next state, so whatever it does not pass on is gone. For example, only `Merging` and the states
in which a merge waits or ends can hold an approval, so no approval can survive into a new round.
"""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from orchestrator.domain.approvals import Approval
from orchestrator.domain.escalations import Escalation, EscalationKind
from orchestrator.domain.model import Model
from orchestrator.domain.rounds import Takeover, ToTakeIn


class CheckedCommit(Model):
    """The task's head, once its tree has passed the gates. `core.transitions.checked_commit` makes one."""

    head: str
    tree: str
    override: EscalationKind | None = None
    """The escalation that an operator accepted, if that is what let the commit past its review."""


class Queued(Model):
    phase: Literal["queued"] = "queued"


class Planning(Model):
    phase: Literal["planning"] = "planning"


class Implementing(Model):
    phase: Literal["implementing"] = "implementing"
    to_take_in: ToTakeIn = ToTakeIn()
    merge_problem: str | None = None
    """Why the last round's commit was not merged, if it got that far."""
    waits_for_overlap: bool = False
    """Its step may not start, because a task that is at work plans to change the same source files."""


class Checking(Model):
    """The gates are running, or after them the experiments that give evidence."""

    phase: Literal["checking"] = "checking"
    head: str


class Reviewing(Model):
    phase: Literal["reviewing"] = "reviewing"
    commit: CheckedCommit


class Publishing(Model):
    phase: Literal["publishing"] = "publishing"
    commit: CheckedCommit


class WaitingForCi(Model):
    phase: Literal["ci"] = "ci"
    commit: CheckedCommit
    approval: Approval | None = None
    """Set if a merge had to wait for CI to run again, and goes ahead when that passes; or is in the forge's queue."""
    merge_problem: str | None = None


class Triage(Model):
    """A reviewer is reading maintainers' comments. They may have interrupted an escalation, with no checked commit."""

    phase: Literal["triage"] = "triage"
    override: EscalationKind | None = None
    to_take_in: ToTakeIn = ToTakeIn()


class VetoWindow(Model):
    """The merge policy will approve the commit, unless an operator steps in first."""

    phase: Literal["veto"] = "veto"
    commit: CheckedCommit
    closes_at: float


class Obstacle(Model):
    """A rule of the forge's that keeps an approved commit from being merged, until some person sees to it."""

    approval: Approval
    fingerprint: str
    """A digest of how the pull request stood. The merge is tried again when that changes."""


class WaitingForApproval(Model):
    phase: Literal["approval"] = "approval"
    commit: CheckedCommit
    merge_problem: str | None = None
    """Why the last approval did not lead to a merge."""
    obstacle: Obstacle | None = None


class Merging(Model):
    """Approved, and in the merge queue."""

    phase: Literal["merging"] = "merging"
    commit: CheckedCommit
    approval: Approval
    conflicts: tuple[str, ...] = ()
    """Where it conflicts with the base, while it waits for its turn to be repaired."""
    has_begun: bool = True
    """The base may have moved, so it can no longer be stopped. So it may in a store from before this field."""

    @model_validator(mode="after")
    def _approval_is_for_the_commit(self) -> Self:
        if self.approval.head != self.commit.head:
            raise ValueError(f"the approval is for {self.approval.head}, not for {self.commit.head}")
        return self


class Escalated(Model):
    """Besides the question, it keeps what the interrupted phase needs in order to go on."""

    phase: Literal["escalated"] = "escalated"
    escalation: Escalation
    to_take_in: ToTakeIn = ToTakeIn()
    override: EscalationKind | None = None
    approval: Approval | None = None
    """Set only while a merge waits for failing gates on the base to be mended."""
    merge_problem: str | None = None


class TakenOver(Model):
    """An operator is working on it by hand."""

    phase: Literal["taken"] = "taken"
    takeover: Takeover
    catch_up: str | None = None
    """A newer commit of the base, which the hand-over step has yet to merge in."""

    @property
    def to_take_in(self) -> ToTakeIn:
        return ToTakeIn(catch_up=self.catch_up, takeover=self.takeover)


class Closed(Model):
    """How things stood when the task ended. The JSON still reports these, and the clean-up reads `to_take_in`."""

    to_take_in: ToTakeIn = ToTakeIn()
    override: EscalationKind | None = None
    merge_problem: str | None = None


class Done(Closed):
    phase: Literal["done"] = "done"
    approval: Approval | None = None
    """None if it was merged by hand, was done already, or was done in parts."""
    merged: str | None = None
    """The commit on the base. None if nothing was merged, as under the merge policy `never`."""
    found_in: str | None = None
    """A commit of the base that had the whole change already, so that nothing was left to merge."""


class CancelledTask(Closed):
    phase: Literal["cancelled"] = "cancelled"


State = Annotated[
    Queued
    | Planning
    | Implementing
    | Checking
    | Reviewing
    | Publishing
    | WaitingForCi
    | Triage
    | VetoWindow
    | WaitingForApproval
    | Merging
    | Escalated
    | TakenOver
    | Done
    | CancelledTask,
    Field(discriminator="phase"),
]
WithCheckedCommit = Reviewing | Publishing | WaitingForCi | VetoWindow | WaitingForApproval | Merging
