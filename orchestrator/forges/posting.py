"""Idempotent posting: each function looks for its post before making it, so a retry never posts twice."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, TypeVar

from orchestrator.domain.text import unix_lines
from orchestrator.forges.markup import marker_of, with_marker
from orchestrator.forges.models import Comment, NewLineComment

if TYPE_CHECKING:  # Imported for types only, so that a daemon without a forge never loads httpx.
    from orchestrator.forges.base import Forge

_CommentT = TypeVar("_CommentT", bound=Comment)


def is_own_post(forge: Forge, post: Comment) -> bool:
    """Whether agent-flow posted this. The token may be a maintainer's own, so the marker is checked too."""
    return marker_of(post.body) is not None and post.author in (forge.me, f"{forge.me}[bot]")


def find_own_post(forge: Forge, posts: Iterable[_CommentT], key: str) -> _CommentT | None:
    return next((entry for entry in posts if marker_of(entry.body) == key and is_own_post(forge, entry)), None)


def upsert_comment(forge: Forge, number: int, key: str, body: str, among: Sequence[Comment] | None = None) -> None:
    """Create or update our comment with this key. Pass the conversation as `among` to save reading it again."""
    text = with_marker(key, body)
    known = find_own_post(forge, forge.comments(number) if among is None else among, key)
    if known is None:
        forge.comment(number, text)
    elif unix_lines(known.body).strip() != text:
        forge.edit_comment(known.id, text)


def review_once(
    forge: Forge, number: int, head: str, key: str, body: str, notes: Sequence[NewLineComment] = ()
) -> bool:
    """Post a review, unless ours with this key is there already. Returns whether it posted."""
    if find_own_post(forge, forge.reviews(number), key):
        return False
    marked_notes = [note if marker_of(note.body) else note.but(body=with_marker(key, note.body)) for note in notes]
    forge.post_review(number, head, with_marker(key, body), marked_notes)
    return True
