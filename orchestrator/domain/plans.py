"""What a planner replies, and where two tasks' work overlaps."""

from typing import Literal

from pydantic import Field

from orchestrator.domain.model import Model
from orchestrator.domain.reports import Line, Text


class Sighting(Model):
    """A place in the code that does what the task asks."""

    file: str
    line: Line | None = None
    shows: Text


class Part(Model):
    """One of the tasks that a large one becomes."""

    title: Text
    text: Text = Field(description="All that its implementer needs, who will not see the other parts.")
    criteria: tuple[Text, ...]
    after: tuple[int, ...] | None = Field(None, description="The earlier parts that it needs, counted from 1.")


class PlannerReport(Model):
    """A planner's reply. Null means absent."""

    status: Literal["planned", "needs_human", "already_done", "split"]
    summary: Text
    criteria: tuple[Text, ...] | None = Field(None, description="For planned, if the task has none of its own.")
    steps: tuple[Text, ...] | None = Field(None, description="For planned: a few, in order.")
    files: tuple[str, ...] | None = Field(None, description="For planned: each file to be changed or added.")
    fixes_base: bool | None = Field(None, description="Whether the task's job is to mend a gate that fails already.")
    question: str | None = Field(None, description="For needs_human: what the operator must decide.")
    evidence: tuple[Sighting, ...] | None = Field(None, description="For already_done.")
    parts: tuple[Part, ...] | None = Field(None, description="For split.")


class Overlap(Model):
    """Another open task that plans to change, or has changed, some of the same files."""

    task: int
    files: tuple[str, ...]
