"""What a task carries from its approval until it lands: its place in the merge queue, and the check of what lands."""

from orchestrator.domain.changes import Change, GateResult
from orchestrator.domain.model import Model


class Landing(Model):
    """A round's check, made on the exact tree that would land and under the base's present rules."""

    change: Change
    """From the tip of the base to the commit that would land."""
    gates: tuple[GateResult, ...] = ()
    gate_rules: str | None = None
    """A digest of the gates that the base had."""
    is_reused: bool = False
    """The tree and the rules are those of the round, so these are its results and nothing was run again."""

    @property
    def is_empty(self) -> bool:
        """Whether the base has the whole change already."""
        return self.change.head == self.change.base


class QueuePlace(Model):
    """It is kept while the task is repaired and approved again, until an operator stops it or sends it back."""

    since: float
    free_repairs: int = 0
    """Rounds for conflicts with other tasks, which have used no allowance."""


class QueuePosition(Model):
    """Where a task stands in its base's merge queue. It is worked out from all the tasks' places."""

    number: int
    """The first is 1."""
    waits_for: int | None = None
    """The task that must land, or leave the queue, before this one goes on."""
    is_held_up: bool = False
    """Whether that takes more than the merges ahead: a repair, a person, or the end of some delay."""


class ApprovedChange(Model):
    """What a person approved before the task was sent back from its merge."""

    base: str
    head: str
