"""All that can happen to a task, or to the daemon. The store logs each under its class's name."""

from typing import Annotated, Literal

from pydantic import AliasChoices, Field

from orchestrator.domain.approvals import Maintainer
from orchestrator.domain.changes import Change, GateResult
from orchestrator.domain.escalations import Option
from orchestrator.domain.forge import Feedback, PullRequestRef, Reply, Source
from orchestrator.domain.model import Model
from orchestrator.domain.panels import Answer, Rules
from orchestrator.domain.plans import PlannerReport
from orchestrator.domain.reports import ImplementerReport, VerifierReport
from orchestrator.domain.rounds import Handover, Note
from orchestrator.domain.runs import Failure, Pause, Refusal, Role, Usage
from orchestrator.domain.specs import TaskSpec
from orchestrator.domain.tasks import Destination
from orchestrator.domain.waiting import Delay

LoggedSpec = Annotated[TaskSpec, Field(validation_alias=AliasChoices("spec", "brief"), serialization_alias="brief")]
"""The log calls it `brief`. Its keys are public and its entries are hashed, so they cannot be renamed."""


class Event(Model):
    actor: str = "supervisor"
    at: float = 0.0
    """Set by the store, so that the rules need no clock."""


class Created(Event):
    spec: LoggedSpec
    base_branch: str
    role: Literal["implementer", "gardener"] = "implementer"
    priority: int = 0
    after: tuple[int, ...] = ()
    source: Source | None = None
    destination: Destination = "branch"
    part_of: int | None = None
    notes: tuple[Note, ...] = ()
    held: bool = False


class Edited(Event):
    spec: LoggedSpec


class Scheduled(Event):
    priority: int
    after: tuple[int, ...]
    now: bool = False
    """It waits for no issue either."""


class Delayed(Event):
    delay: Delay | None


class Started(Event):
    with_planner: bool = False


class BaseMoved(Event):
    commit: str


class AgentRan(Event):
    role: Role
    name: str
    harness: str
    round: int
    attempt: int
    seconds: float
    usage: Usage
    failure: Failure | None = None


class HostRefused(Event):
    refusal: Refusal


class StepEnded(Event):
    step: str


class Planned(StepEnded):
    report: PlannerReport | None
    problem: str | None = None
    """Why there is no report."""
    needs_approval: bool = False


class Probed(StepEnded):
    is_green: bool


class Implemented(StepEnded):
    report: ImplementerReport
    change: Change
    rules: Rules
    already_pushed: tuple[tuple[str, str], ...] = ()
    """Edits to CI files that a maintainer made on the forge, which need no waiver."""


class Checked(StepEnded):
    gates: tuple[GateResult, ...]
    rules: Rules


class Reviewed(StepEnded):
    answer: Answer


class Verified(StepEnded):
    report: VerifierReport


class StepFailed(StepEnded):
    failure: Failure


class VetoLapsed(StepEnded):
    still_automatic: bool
    """Whether the policy is `auto` now, as it was when the window opened."""


class Merged(StepEnded):
    commit: str | None
    """None under the policy `never`, which leaves the branch."""


class MergeBounced(StepEnded):
    """The base has moved, and the change conflicts with it or fails a gate on top of it."""

    onto: str
    conflicts: tuple[str, ...] = ()
    gates: tuple[GateResult, ...] = ()


class MergeDeferred(StepEnded):
    reason: str


class Published(StepEnded):
    repo: str
    pull: PullRequestRef


class Overtaken(StepEnded):
    """The forge's branch has commits that are not ours."""


class Triaged(StepEnded):
    reviewer: str
    answer: Answer


class HandedOver(StepEnded):
    work: Handover


class CleanedUp(StepEnded):
    pass


class CiEnded(Event):
    head: str
    has_checks: bool
    failed: tuple[GateResult, ...] = ()
    overdue: str | None = None
    """What was still awaited when the time ran out."""


class PushedTo(Event):
    """Somebody has moved the forge's branch away from this head."""

    head: str


class FeedbackGiven(Event):
    items: tuple[Feedback, ...]


class PullEnded(Event):
    """By hand: merged as this commit, or else closed."""

    head: str
    merged: str | None


class SourceChanged(Event):
    label: str | None = None
    labelling: str | None = None
    closed: tuple[int, ...] = ()
    """Issues that it depended on."""


class Declined(Event):
    reply: Reply


class Approved(Event):
    head: str | None
    maintainer: Maintainer | None = None
    """Set if it was given on the forge. Otherwise the actor is an operator."""


class Reworked(Event):
    message: str


class Resolved(Event):
    option: Option
    message: str = ""
    budget_from: Usage | None = None
    """Grants another budget, to be counted from this usage."""
    parts: tuple[int, ...] = ()
    """The tasks that an accepted split has made."""


class Dismissed(Event):
    finding: str
    message: str
    rule: str | None = None
    """The standing rule that does it."""


class Taken(Event):
    pass


class HandedBack(Event):
    commit: str
    message: str = ""
    to_agent: bool = False


class Cancelled(Event):
    pass


class Held(Event):
    pass


class Paused(Event):
    pause: Pause


class Unpaused(Event):
    harness: str | None
