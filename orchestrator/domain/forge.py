"""What a task remembers about its issue and its pull request."""

from typing import Literal

from orchestrator.domain.model import Model

WhyStalled = Literal["no_task", "not_planned", "circle"]


class Source(Model):
    """Where a task came from: an issue, or else an operator."""

    repo: str | None = None
    """The repository that its numbers belong to, once it has any."""
    issue: int | None = None
    url: str | None = None
    label: str | None = None
    labelling: str | None = None
    """The id of the event that added the label. Adding the label again starts another task."""
    last_comment: int = 0
    """The last comment on the issue before the task began. Commands up to this one are ignored."""
    depends_on: tuple[int, ...] = ()
    """The issues that it still waits for."""


class StalledIssue(Model):
    """One that a task depends on, and that will not be done unless a person acts."""

    number: int
    why: WhyStalled


class BranchUpdate(Model):
    """A commit that was pushed for the merge: git's clean merge of the approved head with a newer base."""

    commit: str
    onto: str
    message_digest: str | None = None
    """Set if we made it to land as it is: its only parent is `onto`, and it has the message of an approval."""
    approved_at: float = 0.0
    number: int = 1
    """How many have been pushed on the approval of that time."""


class FailedGroup(Model):
    """A commit of the forge's merge queue that has failed our check, on top of pull requests that may never land."""

    commit: str
    parent: str


class InForgeQueue(Model):
    checked_group: str | None = None
    """The queue's commit, if it has passed our gates and been given our status."""
    failed_group: FailedGroup | None = None


class PullRequestRef(Model):
    """The pull request, as we last left it."""

    number: int
    url: str
    head: str
    draft: bool = False
    earlier_reviews: tuple[int, ...] = ()
    """Reviews made before this head was recorded. They cannot approve it, even if the forge shows them on it."""
    previous_head: str | None = None
    pushed_at: float = 0.0
    waiting_since: float = 0.0
    """When the current wait for CI began."""
    has_ci: bool = False
    """Whether any of its heads has had a check."""
    waivable: tuple[str, ...] = ()
    """The optional checks that failed or never finished on this head."""
    waived: tuple[str, ...] = ()
    """Those that an operator has accepted on this head."""
    excused: tuple[str, ...] = ()
    """A sentence for each other check that was not waited for, and has not been seen to pass."""
    update: BranchUpdate | None = None
    queued: InForgeQueue | None = None
    """Set from when we put it in the forge's merge queue until we know that it has left."""

    @property
    def tip(self) -> str:
        """Where we left its branch."""
        return self.update.commit if self.update else self.head


class Feedback(Model):
    """One thing that a maintainer said about the pull request."""

    keys: tuple[str, ...]
    """The comments that it is made of, so that none is taken in twice."""
    author: str
    text: str
    where: str
    insists: bool = False
    """It is part of a review that requests changes."""
    file: str | None = None
    line: int | None = None
    """The line's number in the task's current head."""
    changed_in: str | None = None
    """A later commit that may have dealt with it. If there is none, a reviewer cannot call it fixed."""
    finding: str = ""


class Reply(Model):
    """Why a command or an approval was not acted on."""

    key: str
    place: int
    """The number of the issue or pull request to post it on."""
    text: str
