"""A review that belongs to no task: the panel, on anybody's change."""

from typing import Literal

from orchestrator.domain.changes import Change
from orchestrator.domain.events import Event, LoggedSpec
from orchestrator.domain.model import Model
from orchestrator.domain.panels import Rules
from orchestrator.domain.runs import Usage
from orchestrator.domain.subjects import ReviewId, Subject
from orchestrator.domain.waiting import Status, WaitingFor

Scope = Literal["working-tree", "branch", "pr", "push", "task", "case", "doctor"]
"""`doctor` is no review. It is the subject under which the runs of `doctor --live` are counted."""


class ReviewTarget(Model):
    """What is reviewed, pinned to two commits."""

    scope: Scope
    base: str
    head: str
    base_ref: str
    branch: str | None = None
    pr: int | None = None
    url: str | None = None
    task: int | None = None

    @property
    def name(self) -> str:
        """Identifies the target across reviews, so that a later review can build on an earlier one."""
        branch = self.branch or "a detached HEAD"
        return {
            "working-tree": f"the working tree of {branch}",
            "branch": f"{branch} against {self.base_ref}",
            "pr": f"pull request {self.pr}",
            "push": f"the push to {self.base_ref}",
            "task": f"task {self.task}",
            "case": f"the change {branch}",
            "doctor": "doctor --live",
        }[self.scope]


LIVE_RUNS = ReviewTarget(scope="doctor", base="", head="", base_ref="base")


class StandaloneReview(Subject):
    """All the reviews of one target. Each `review` command is a new round."""

    id: ReviewId
    target: ReviewTarget
    focus: str | None = None
    lenses: tuple[str, ...] = ()
    why_full: str | None = None
    """Why this is a full review, although there was an earlier one."""
    is_unchanged: bool = False
    """Its files are those of the last review."""
    interruption: str | None = None
    gates_problem: str | None = None
    """Why the gates could not be run, though evidence was asked for."""
    phase: Literal["reviewing", "done"] = "done"

    @property
    def status(self) -> Status:
        return "in_review" if self.phase == "reviewing" else "done"

    @property
    def waiting_for(self) -> WaitingFor | None:
        return self.delay.waiting_for if self.delay else None

    @property
    def branch(self) -> str:
        return "review"


class Convened(Event):
    """A review starts, and any unfinished one is dropped. The audit log fixes this class's name."""

    target: ReviewTarget
    spec: LoggedSpec
    change: Change
    rules: Rules
    lenses: tuple[str, ...]
    focus: str | None = None
    full: bool = False
    rejected: tuple[str, ...] = ()
    budget_from: Usage = Usage()


class Adjourned(Event):
    """The review is interrupted, as by a pause or a budget. The audit log fixes this class's name."""

    reason: str
