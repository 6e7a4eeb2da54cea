"""All that can happen to a task. The store logs each under its class's name."""

from orchestrator.domain.changes import Change, GateResult
from orchestrator.domain.model import Model
from orchestrator.domain.panels import Answer, Rules
from orchestrator.domain.reports import ImplementerReport, VerifierReport
from orchestrator.domain.runs import Failure, Role, Usage
from orchestrator.domain.tasks import Brief, Option


class Event(Model):
    actor: str = "supervisor"


class Created(Event):
    brief: Brief
    base_branch: str


class Started(Event):
    pass


class AgentRan(Event):
    role: Role
    name: str
    harness: str
    round: int
    attempt: int
    seconds: float
    usage: Usage
    failure: Failure | None = None


class StepEnded(Event):
    step: str


class Implemented(StepEnded):
    report: ImplementerReport
    change: Change
    rules: Rules


class Checked(StepEnded):
    gates: tuple[GateResult, ...]
    rules: Rules


class Reviewed(StepEnded):
    answer: Answer


class Verified(StepEnded):
    report: VerifierReport


class StepFailed(StepEnded):
    failure: Failure
    at: float


class Merged(StepEnded):
    commit: str | None
    """None under the policy `never`, which leaves the branch."""


class MergeBounced(StepEnded):
    """The base has moved, and the change conflicts with it or fails a gate on top of it."""

    onto: str
    conflicts: tuple[str, ...] = ()
    gates: tuple[GateResult, ...] = ()


class CleanedUp(StepEnded):
    pass


class Approved(Event):
    head: str | None


class Reworked(Event):
    message: str


class Resolved(Event):
    option: Option
    message: str = ""


class Dismissed(Event):
    finding: str
    message: str


class Cancelled(Event):
    pass
