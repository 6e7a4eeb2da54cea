"""What one round passes on to later ones: why it failed, what the operator said, and where the next must start."""

from typing import Literal

from orchestrator.domain.changes import HandEdit
from orchestrator.domain.model import Model


class FailedRound(Model):
    """Why a round's commit did not get as far as an approval, or was sent back afterwards."""

    round: int
    cause: Literal["gates", "repro", "evidence", "ci", "review", "conflict", "rework", "protected_path", "edit"]
    detail: str


class Note(Model):
    """A message from the operator. Every later round is told to follow it."""

    round: int
    by: str
    text: str
    answers: str | None = None
    """The question that it was given in answer to."""


class Handover(Model):
    """All the work on a task, as one commit that passes between the agents and the operator."""

    base: str
    commit: str
    conflicts: tuple[str, ...] = ()
    left_out: tuple[str, ...] = ()
    branch_tip: str | None = None
    """The commit of the task's branch whose changes it has taken in, if it has taken any."""
    by_hand: tuple[HandEdit, ...] = ()
    earlier_bases: tuple[str, ...] = ()
    needs_amending: str | None = None
    """Why the commit of unfinished work may break the repository's rules, if others will see it."""
    given: str | None = None
    """Once it has been handed back: the commit that the operator was given."""


class Takeover(Model):
    """An operator's work by hand, from `take` until a round has committed what they handed back."""

    by: str
    was_finished: bool
    """Whether the implementer had nothing left to do when the task was taken."""
    work: Handover | None = None
    """None until the agents have been stopped and their work committed."""
    back_in: int | None = None
    """The round that began when it was handed back."""


class ToTakeIn(Model):
    """Commits from outside the rounds, which the next implement step must take in before anything else."""

    catch_up: str | None = None
    """A newer commit of the base."""
    takeover: Takeover | None = None
    follows_base: bool = False
    """Whether to take in the base if it has moved, as after an answer that may count on what is new there."""
    adds_tests: bool = False
    """Whether to take in the tester's tests."""
    finished_in: int | None = None
    """The round whose work the implementer had finished when it was refused for its size."""
