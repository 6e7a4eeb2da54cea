"""An escalation: one question for the operator, asked when the rounds cannot go on."""

from collections.abc import Iterator
from typing import Literal

from pydantic import Field

from orchestrator.domain.forge import StalledIssue
from orchestrator.domain.model import Model
from orchestrator.domain.rounds import FailedRound
from orchestrator.domain.steps import Work
from orchestrator.domain.text import printable, unix_lines, without_colour

Option = Literal["retry", "accept", "fix", "cancel"]
EscalationKind = Literal[
    "max_rounds", "non_converging", "disputed_finding", "spec_error", "arch_error", "review_blocked",
    "malformed_report", "incomplete_review", "protected_path", "no_changes", "needs_human",
    "step_failed", "step_timeout", "environment", "budget", "plan_approval", "already_done", "split",
    "dependency_cancelled", "dependency_stalled",
]  # fmt: skip


class RedBase(Model):
    """Gates that fail on the base branch, without the change."""

    commit: str
    """The newest commit of the base that they have been run on, or are being run on."""
    gates: tuple[str, ...]


class Statement(Model):
    by: str
    text: str


class Objection(Model):
    """A finding or an unmet criterion that keeps the change from being approved."""

    text: str
    statements: tuple[Statement, ...] = ()
    """The last thing that each reviewer and the implementer said about it."""


class Escalation(Model):
    """The parts are for front ends to lay out. `summary` joins them into plain text."""

    kind: EscalationKind
    problem: str
    """One line. If there is a `question`, this introduces it."""
    question: str | None = None
    """What an agent asks, whole and as it wrote it."""
    details: tuple[str, ...] = ()
    """Further lines, such as the steps of a plan or the output of a gate."""
    objections: tuple[Objection, ...] = ()
    more_objections: int = 0
    history: tuple[FailedRound, ...] = ()
    """The latest failed rounds, each shortened to a line."""
    earlier_rounds: int = 0
    """How many more rounds failed before those."""

    options: tuple[Option, ...] = Field(min_length=1)
    redo: tuple[Work, ...] = ()
    """The steps that `retry` runs again in the same round. If there are none, `retry` starts a new round."""
    red_base: RedBase | None = None
    """If this is set, the task goes on by itself once those gates pass on the base."""
    cancelled: tuple[int, ...] = ()
    """The cancelled tasks that it is about. The task comes after them, and has not started."""
    stalled: tuple[StalledIssue, ...] = ()
    """The issues that it is about. The task depends on them, and has not started."""
    epoch: int | None = None
    """The epoch in which it was raised. Set only if the task has since begun another while still waiting."""

    @property
    def is_about_dependencies(self) -> bool:
        return bool(self.cancelled or self.stalled)

    @property
    def shown_question(self) -> str | None:
        """The question with its line breaks, but with nothing that a terminal would act on."""
        return self.question and printable(without_colour(unix_lines(self.question))).strip()

    @property
    def headline(self) -> str:
        """The problem, followed by the question if there is one."""
        return f"{self.problem} {self.shown_question}" if self.question else self.problem

    @property
    def asked(self) -> str:
        """All but the history. An agent is shown this beside the operator's answer."""
        return "\n".join((self.headline, *self.details, *self.objection_lines()))

    @property
    def summary(self) -> str:
        return "\n".join((self.asked, *self._history_lines()))

    def objection_lines(self) -> Iterator[str]:
        for objection in self.objections:
            yield f"  {objection.text}"
            yield from (f"    {statement.by}: {statement.text}" for statement in objection.statements)
        if self.more_objections:
            yield f"  and {self.more_objections} more"

    def _history_lines(self) -> Iterator[str]:
        if self.history:
            yield "So far:"
        if self.earlier_rounds:
            yield f"  ({self.earlier_rounds} earlier rounds)"
        yield from (f"  round {failed.round}: {failed.detail}" for failed in self.history)
