"""Finds the pull request that a person named, and gathers its discussion for a prompt."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import TYPE_CHECKING

from orchestrator.domain.errors import ForgeRefused, SetupError
from orchestrator.domain.text import untrusted
from orchestrator.forges.markup import marker_of
from orchestrator.forges.models import Comment, Pull

if TYPE_CHECKING:
    from orchestrator.forges.base import Forge

_LONGEST_COMMENT = 2000
_MAX_COMMENTS = 200


def resolve_pull(forge: Forge, name: str | None, branch: str | None) -> Pull:
    """Find a pull request by its number or URL. With no `name`, find the open one from `branch`."""
    if name is None:
        if branch and (pull := forge.find_pull(branch)):
            return pull
        raise SetupError("no_pr", f"{branch or 'A detached HEAD'} has no open pull request. Name one with --pr.")
    repository_url = f"{forge.address.url}/{forge.address.repo}"
    match = re.fullmatch(rf"(?i)(?:#|{re.escape(repository_url)}/pulls?/)?([0-9]{{1,9}})(?:[/?#].*)?", name.strip())
    if match is None:
        raise SetupError("no_pr", f"--pr takes the number or the address of a pull request of {repository_url}.")
    try:
        return forge.pull(int(match[1]))
    except ForgeRefused as error:
        if error.status != 404:
            raise
        raise SetupError("no_pr", f"{repository_url} has no pull request {match[1]} that the token may see.") from None


def discussion(forge: Forge, number: int, counts: Callable[[str], bool] = bool) -> str:
    """The latest comments, inline ones too, whose authors `counts` accepts.

    agent-flow's own posts are left out, because reviewers are given those findings separately.
    """
    posts: list[tuple[Comment, str]] = [(entry, "") for entry in (*forge.comments(number), *forge.reviews(number))]
    for thread in forge.threads(number):
        place = f" on {thread.path}:{thread.line or 'outdated'}{', resolved' * thread.resolved}"
        posts += [(comment, place) for comment in thread.comments]
    entries = [
        f"{comment.author}{place}:\n{comment.body.strip()[:_LONGEST_COMMENT]}"
        for comment, place in sorted(posts, key=lambda pair: pair[0].created)
        if comment.body.strip() and not (comment.minimized or marker_of(comment.body)) and counts(comment.author)
    ]
    return untrusted("\n\n".join(entries[-_MAX_COMMENTS:]), "comments") + "\n" if entries else ""
