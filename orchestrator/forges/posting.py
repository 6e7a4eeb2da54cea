"""Posts that happen once, however often they are tried: each is looked for before it is made."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, TypeVar

from orchestrator.domain.text import unix_lines
from orchestrator.forges.markup import marker_of, with_marker
from orchestrator.forges.models import Comment, NewLineComment

if TYPE_CHECKING:  # Or every daemon would load an HTTP library, with a forge or without.
    from orchestrator.forges.base import Forge

_CommentT = TypeVar("_CommentT", bound=Comment)


def is_own_post(forge: Forge, post: Comment) -> bool:
    """The token may be a maintainer's own, so the author alone does not tell."""
    return marker_of(post.body) is not None and post.author.removesuffix("[bot]") == forge.me.removesuffix("[bot]")


def find_own_post(forge: Forge, posts: Iterable[_CommentT], key: str) -> _CommentT | None:
    return next((entry for entry in posts if marker_of(entry.body) == key and is_own_post(forge, entry)), None)


def upsert_comment(forge: Forge, number: int, key: str, body: str, among: Sequence[Comment] | None = None) -> None:
    """Make our one comment with this key say this. `among` saves reading the conversation again."""
    text = with_marker(key, body)
    known = find_own_post(forge, forge.comments(number) if among is None else among, key)
    if known is None:
        forge.comment(number, text)
    elif unix_lines(known.body).strip() != text:
        forge.edit_comment(known.id, text)


def review_once(
    forge: Forge, number: int, head: str, key: str, body: str, notes: Sequence[NewLineComment] = ()
) -> bool:
    """Returns False if a review with this key is there already."""
    if find_own_post(forge, forge.reviews(number), key):
        return False
    marked_notes = [note if marker_of(note.body) else note.but(body=with_marker(key, note.body)) for note in notes]
    forge.post_review(number, head, with_marker(key, body), marked_notes)
    return True
