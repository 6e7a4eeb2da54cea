"""What a caller has found out from git or the forge, and passes to `decide` with an event.

`decide` does no I/O, so it cannot look for itself. The caller only reports; `core/guards.py` says what is refused.
"""

from orchestrator.domain.forge import Feedback
from orchestrator.domain.model import Model


class StopCommand(Model):
    """A maintainer's `rework`, `hold` or `cancel` on the forge."""

    by: str
    verb: str


class HandbackFacts(Model):
    """How the commit that an operator hands back relates to the rest of the task's commits."""

    checkout: str
    repository: str
    is_behind_its_branch: bool = False
    """The checkout is on another branch, and the task's branch there has commits that it lacks."""
    shares_history: bool = True
    dropped_push: str | None = None
    """The pull request's head, if the handed-over work built on it and this commit does not."""
    missing_commit: str | None = None
    """The tip of the task's branch in the operator's repository, if it has commits that this one lacks."""


class PullFacts(Model):
    """How the pull request stands just before it is merged."""

    base_branch: str
    is_draft: bool = False
    reason_to_stop: str | None = None
    """Something that no poll has acted on yet, such as a closed issue or a `cancel` comment."""
    is_opposed: bool = False
    """A maintainer has requested changes, or has given a command that is still unanswered."""
    approvers: tuple[str, ...] = ()
    """The accounts whose approving review or `approve` comment is still there."""
    new_feedback: tuple[Feedback, ...] = ()
    approving_reviews: int = 0
    required_reviews: int = 0
