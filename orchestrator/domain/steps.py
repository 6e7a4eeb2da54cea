"""The slow work that a decision can ask for. A step names commits and keys, never host paths."""

from typing import Annotated, Literal

from pydantic import Field

from orchestrator.domain.model import Model
from orchestrator.domain.panels import Assignment


class PlanStep(Model):
    kind: Literal["plan"] = "plan"


class ImplementStep(Model):
    kind: Literal["implement"] = "implement"
    only_take_in: bool = False
    """The round is for somebody else's commits, or a newer base. No agent runs, unless they conflict with ours."""


class GatesStep(Model):
    kind: Literal["check"] = "check"
    afresh: tuple[str, ...] = ()
    """The gates that are tried on the base again, whatever is remembered of them."""


class ProbeStep(Model):
    """Tries the gates that were red on a newer commit of the base."""

    kind: Literal["probe"] = "probe"


class ReviewStep(Model):
    kind: Literal["review"] = "review"
    assignment: Assignment


class VerifyStep(Model):
    kind: Literal["verify"] = "verify"
    finding: str


class PublishStep(Model):
    kind: Literal["publish"] = "publish"


class TriageStep(Model):
    kind: Literal["triage"] = "triage"
    findings: tuple[str, ...]
    may_stand: bool
    """Whether the head goes back to the approval gate if nothing is left to do."""


class Approval(Model):
    by: str
    head: str

    @property
    def is_automatic(self) -> bool:
        """Whether the merge policy gave it, and no person."""
        return self.by == "merge policy"


class MergeStep(Model):
    kind: Literal["merge"] = "merge"
    approval: Approval


class VetoStep(Model):
    """Due when the veto window closes."""

    kind: Literal["veto"] = "veto"


class HandOverStep(Model):
    kind: Literal["hand_over"] = "hand_over"


class CleanUpStep(Model):
    kind: Literal["clean_up"] = "clean_up"


Work = Annotated[
    PlanStep
    | ImplementStep
    | GatesStep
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
    """How often this work has already met a passing fault."""
    not_before: float = 0.0

    @property
    def is_paid(self) -> bool:
        """Whether it is part of a round, and so may cost money and takes a slot."""
        return isinstance(
            self.work, PlanStep | ImplementStep | GatesStep | ProbeStep | ReviewStep | VerifyStep | TriageStep
        )
