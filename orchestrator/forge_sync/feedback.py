"""Gathers what maintainers have asked for on a pull request, and finds its place in the current head."""

import re
from collections.abc import Iterator
from datetime import datetime

from orchestrator.domain.forge import Feedback
from orchestrator.domain.tasks import Task
from orchestrator.domain.text import one_line, printable
from orchestrator.forge_sync.comment_commands import parse
from orchestrator.forge_sync.conversation import ForgeConversation, follows, key_of, order
from orchestrator.forge_sync.issues import as_shown
from orchestrator.forges import posting
from orchestrator.forges.models import Comment, PullReview, Thread
from orchestrator.project.project import Project
from orchestrator.workspace.line_anchors import Anchor, changed_in, relocate

_LONGEST_TEXT = 16_000
_FOR_A_BOT = re.compile(r"/[A-Za-z-]+( \S+){0,2}")
"""A command for another bot. Anything longer may be a sentence that begins with a URL path."""


def gather(project: Project, task: Task, conversation: ForgeConversation) -> list[Feedback]:
    """The feedback that has not been taken in yet. It holds no text from anybody without write access."""
    items = [*_general(project, task, conversation)]
    items += (item for thread in conversation.threads if (item := _inline(project, task, conversation, thread)))
    mask = project.secrets().mask
    return [item.but(text=mask(item.text), where=mask(item.where)) for item in items]


def _feedback_text(comment: Comment) -> str:
    """The comment's visible text. Empty if it is a command, for us or for another bot."""
    text = printable(as_shown(comment.body)).strip()
    demands = isinstance(comment, PullReview) and comment.state == "changes_requested"
    return "" if parse(text) or (_FOR_A_BOT.fullmatch(text) and not demands) else text


def _general(project: Project, task: Task, conversation: ForgeConversation) -> Iterator[Feedback]:
    pull, reviews = task.pull_request, conversation.reviews
    approvals = [review for review in reviews if review.state == "approved"]
    commands = [c for c in (*conversation.on_pull, *reviews) if (found := parse(c.body)) and found.verb == "approve"]
    for said in (*conversation.on_pull, *(r for r in reviews if r.state in ("changes_requested", "commented"))):
        satisfied = any(ok.author == said.author and follows(ok, said) for ok in (*approvals, *commands))
        if satisfied or not (text := _feedback_text(said)) or not conversation.is_unhandled(said):
            continue
        if isinstance(said, PullReview):
            seen, insists = said.commit, said.state == "changes_requested"
        else:
            is_older = datetime.fromisoformat(said.created).timestamp() + 1 < pull.pushed_at
            seen, insists = pull.previous_head if is_older else pull.head, False
        known = seen and project.repository.resolve(seen)
        yield Feedback(
            keys=(key_of(said),),
            author=said.author,
            text=text[:_LONGEST_TEXT],
            where=f"{said.author} {'requested changes' if insists else 'commented'} on the pull request: {said.url}",
            insists=insists,
            changed_in=changed_in(project.private_git, None, known, task.current_change.head) if known else None,
        )


def _inline(project: Project, task: Task, conversation: ForgeConversation, thread: Thread) -> Feedback | None:
    news = [] if thread.resolved else [c for c in thread.comments if _feedback_text(c) and conversation.is_unhandled(c)]
    if not news:
        return None
    last, first, head = news[-1], thread.comments[0], task.current_change.head
    trusted = (
        c for c in thread.comments if posting.is_own_post(conversation.forge, c) or conversation.is_maintainers(c)
    )
    before = "".join(f" It follows {c.author}: {one_line(_feedback_text(c), 1000)}" for c in trusted if c not in news)
    demands = {review.id for review in conversation.latest_reviews() if review.state == "changes_requested"}
    anchor = Anchor(thread.path, None if thread.on_old_side else thread.original_line)
    now, fix = Anchor(thread.path), None
    if old := first.original_commit and project.repository.resolve(first.original_commit):
        now = relocate(project.private_git, anchor, old, head)
        # A reply written after the last push is about the pushed commit, not the one that the thread began on.
        answers_later = last is not first and order(last)[0].timestamp() + 1 >= task.pull_request.pushed_at
        seen = task.pull_request.head if answers_later else old
        fix = changed_in(project.private_git, anchor if seen == old else None, seen, head)
    outdated = "" if now.intact else " The line that it was made on has changed since."
    return Feedback(
        keys=tuple(map(key_of, news)),
        author=last.author,
        text="\n\n".join(
            _feedback_text(c) if c.author == last.author else f"{c.author}: {_feedback_text(c)}" for c in news
        )[:_LONGEST_TEXT],
        where=f"{last.author} wrote this in an unresolved review thread: {last.url}{outdated}{before[-_LONGEST_TEXT:]}",
        insists=any(comment.review in demands for comment in news),
        file=now.path,
        line=now.line,
        changed_in=fix,
    )
