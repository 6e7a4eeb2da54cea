"""The slow work that a decision can ask for. A step names commits and keys, never host paths."""

from typing import Annotated, ClassVar, Literal

from pydantic import Field

from orchestrator.domain.approvals import Approval
from orchestrator.domain.model import Model
from orchestrator.domain.panels import Assignment
from orchestrator.domain.phases import Phase


class StepKind(Model):
    """The base of every kind of step. These two have no defaults, so a new kind has to state them."""

    phases: ClassVar[tuple[Phase, ...]]
    """The phases that a task may be in while the step is pending."""
    is_paid: ClassVar[bool]
    """Whether it is work on a change, by agents or gates. Such a step takes a slot, and waits for pauses and budgets.

    Steps that only move a finished change on, such as a merge, are not paid.
    """


class PlanStep(StepKind):
    phases = ("planning",)
    is_paid = True

    kind: Literal["plan"] = "plan"


class ImplementStep(StepKind):
    phases = ("implementing",)
    is_paid = True

    kind: Literal["implement"] = "implement"
    only_take_in: bool = False
    """The round only takes in somebody else's commits or a newer base. No agent runs unless there is a conflict."""


class TesterStep(StepKind):
    """Runs beside the round's own steps. A failed gate or a question does not stop it, and the review waits for it."""

    phases = ("implementing", "checking", "escalated")
    is_paid = True

    kind: Literal["tester"] = "tester"


class GatesStep(StepKind):
    phases = ("checking",)
    is_paid = True

    kind: Literal["check"] = "check"
    afresh: tuple[str, ...] = ()
    """Gates to run on the base again, ignoring their cached results."""


class EvidenceStep(StepKind):
    """Experiments on a commit that has passed its gates."""

    phases = ("checking",)
    is_paid = True

    kind: Literal["evidence"] = "evidence"


class ReproStep(StepKind):
    """Runs the findings' scripts: the earlier ones after the gates, and new ones before the verdict."""

    phases = ("checking", "reviewing")
    is_paid = True

    kind: Literal["repro"] = "repro"


class ProbeStep(StepKind):
    """Runs the gates that failed on the base again, on a newer commit of the base."""

    phases = ("escalated",)
    is_paid = True

    kind: Literal["probe"] = "probe"


class ReviewStep(StepKind):
    phases = ("reviewing",)
    is_paid = True

    kind: Literal["review"] = "review"
    assignment: Assignment


class VerifyStep(StepKind):
    """Asks another agent to try to refute one new blocking finding."""

    phases = ("reviewing",)
    is_paid = True

    kind: Literal["verify"] = "verify"
    finding: str


class PublishStep(StepKind):
    """Pushes the branch, and opens or updates the pull request."""

    phases = ("publishing",)
    is_paid = False

    kind: Literal["publish"] = "publish"


class TriageStep(StepKind):
    """Asks a reviewer which of the maintainers' comments still call for a change."""

    phases = ("triage",)
    is_paid = True

    kind: Literal["triage"] = "triage"
    findings: tuple[str, ...]
    may_stand: bool
    """Whether the head goes back to waiting for approval if no comment calls for a change."""


class VetoStep(StepKind):
    """Becomes due when the veto window closes."""

    phases = ("veto",)
    is_paid = False

    kind: Literal["veto"] = "veto"


class MergeStep(StepKind):
    phases = ("merging",)
    is_paid = False

    kind: Literal["merge"] = "merge"
    approval: Approval


class HandOverStep(StepKind):
    """Stops the agents, and commits their work for the operator who has taken the task."""

    phases = ("taken",)
    is_paid = False

    kind: Literal["hand_over"] = "hand_over"


class CleanUpStep(StepKind):
    phases = ("done", "cancelled")
    is_paid = False

    kind: Literal["clean_up"] = "clean_up"


Work = Annotated[
    PlanStep
    | ImplementStep
    | TesterStep
    | GatesStep
    | EvidenceStep
    | ReproStep
    | ProbeStep
    | ReviewStep
    | VerifyStep
    | PublishStep
    | TriageStep
    | VetoStep
    | MergeStep
    | HandOverStep
    | CleanUpStep,
    Field(discriminator="kind"),
]


class Step(Model):
    version: Literal[1] = 1
    key: str
    """Unique within its subject."""
    work: Work
    tries: int = 0
    """How many times this work has already failed with a transient error."""
    not_before: float = 0.0

    @property
    def is_paid(self) -> bool:
        return self.work.is_paid
