"""What a task knows of its life on a forge."""

from orchestrator.domain.model import Model


class Source(Model):
    """Where a task came from: an issue, or else an operator."""

    repo: str | None = None
    """The repository that its numbers belong to, once it has any."""
    issue: int | None = None
    url: str | None = None
    label: str | None = None
    labelling: str | None = None
    """Which putting-on of that label it answers to."""
    last_comment: int = 0
    """The issue's comments up to this one are older than the task, and say nothing to it."""
    depends_on: tuple[int, ...] = ()
    """The issues that it still waits for."""


class PullRequestRef(Model):
    """The pull request, as we last left it."""

    number: int
    url: str
    head: str
    draft: bool = False
    earlier_reviews: tuple[int, ...] = ()
    """Made before this head was recorded. They cannot approve it, whichever commit the forge says that they name."""
    previous_head: str | None = None
    pushed_at: float = 0.0
    waiting_since: float = 0.0
    """For CI."""
    has_ci: bool = False
    """Whether any of its heads has had a check."""


class Feedback(Model):
    """One thing that a maintainer said about the pull request."""

    keys: tuple[str, ...]
    """Name the comments that it is made of."""
    author: str
    text: str
    where: str
    insists: bool = False
    """It is part of a review that requests changes."""
    file: str | None = None
    line: int | None = None
    """In the task's head."""
    changed_in: str | None = None
    """The commit that may have dealt with it since. With none, it cannot have been fixed."""
    finding: str = ""


class Reply(Model):
    """Why a command or an approval was not acted on."""

    key: str
    place: int
    text: str
