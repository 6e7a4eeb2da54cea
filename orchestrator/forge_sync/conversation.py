"""The comments and reviews on a task's issue and pull request, and which of them are maintainers'."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from orchestrator.domain.tasks import Task
from orchestrator.forge_sync.permissions import Writers
from orchestrator.forge_sync.tasks import forge_of
from orchestrator.forges.markup import marker_of
from orchestrator.forges.models import Comment, InlineComment, PullReview, Thread
from orchestrator.project.project import Project


@dataclass(frozen=True)
class PlacedComment:
    comment: Comment
    place: int
    """The number of the issue or the pull request."""


def key_of(comment: Comment) -> str:
    """A key that is unique among comments, inline comments and reviews, which a forge may number separately."""
    sort = (
        "review" if isinstance(comment, PullReview) else "inline" if isinstance(comment, InlineComment) else "comment"
    )
    return f"{sort} {comment.id}"


def order(comment: Comment) -> tuple[datetime, int]:
    return datetime.fromisoformat(comment.created), comment.id


def follows(later: Comment, earlier: Comment) -> bool:
    """Times are in whole seconds, and ids only order comments of one sort. Any other tie counts as later."""
    return order(later) > order(earlier) if type(later) is type(earlier) else order(later)[0] >= order(earlier)[0]


class ForgeConversation:
    """A snapshot: each list is fetched at most once, and only if it is needed."""

    def __init__(self, project: Project, task: Task) -> None:
        self.forge, self.source, self.pull = forge_of(project, task), task.source, task.pull
        self.writers = Writers(self.forge)
        self._handled = project.store.recorded_once(task.id) | {key for item in task.feedback for key in item.keys}

    @cached_property
    def on_issue(self) -> list[Comment]:
        comments = self.forge.comments(self.source.issue) if self.source.issue else []
        return [comment for comment in comments if comment.id > self.source.last_comment]

    @cached_property
    def on_pull(self) -> list[Comment]:
        return self.forge.comments(self.pull.number) if self.pull else []

    @cached_property
    def reviews(self) -> list[PullReview]:
        return self.forge.reviews(self.pull.number) if self.pull else []

    @cached_property
    def threads(self) -> list[Thread]:
        """Every inline comment belongs to a review, so with no reviews there is nothing to fetch."""
        return self.forge.threads(self.pull.number) if self.pull and self.reviews else []

    def everything(self) -> Iterator[PlacedComment]:
        if self.source.issue:
            yield from (PlacedComment(comment, self.source.issue) for comment in self.on_issue)
        if self.pull:
            inline = (comment for thread in self.threads for comment in thread.comments)
            yield from (PlacedComment(comment, self.pull.number) for comment in (*self.on_pull, *self.reviews, *inline))

    def is_maintainers(self, comment: Comment) -> bool:
        """Whether a person with write access wrote it. Our own posts and other bots' never count."""
        by_a_program = marker_of(comment.body) is not None or comment.author.endswith("[bot]")
        return not (by_a_program or comment.minimized) and comment.author in self.writers

    def is_unhandled(self, comment: Comment) -> bool:
        return key_of(comment) not in self._handled and self.is_maintainers(comment)

    def latest_reviews(self) -> list[PullReview]:
        """Each maintainer's latest review, leaving out those that only comment."""
        latest = {review.author: review for review in self.reviews if review.state != "commented"}
        return [review for review in latest.values() if self.is_maintainers(review)]
