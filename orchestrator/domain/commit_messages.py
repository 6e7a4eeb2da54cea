"""A task's commit message, from its proposal until it lands."""

import re
from collections.abc import Iterable

from orchestrator.domain.model import Model

_TRAILERS = re.compile(r"(?:(?:[\w-]+|BREAKING CHANGE): .*(?:\n|\Z)(?:[ \t].*(?:\n|\Z))*)+")


class CommitMessage(Model):
    text: str
    """The subject and the body. The merge adds trailers, and on a forge the pull request's number."""
    is_proposed: bool = False
    """Whether the implementer wrote it. Otherwise it is made of the task's title and the implementer's summary."""
    by: str | None = None
    """The operator who has replaced it with their own."""
    problem: str | None = None
    """Why the repository's rules refuse it."""
    added_by_hooks: tuple[str, ...] = ()
    """The lines that the repository's hooks added or rewrote when it was checked. They run again at the merge."""
    on_branch: str | None = None
    """The message for commits on the task's branch, if others will see those and the repository has rules for them."""

    @property
    def subject(self) -> str:
        return self.text.partition("\n")[0]


def with_trailers(message: str, trailers: Iterable[str]) -> str:
    """Git reads trailers only in the last paragraph, so these join any that the message ends with."""
    message = message.strip()
    head, _, last = message.rpartition("\n\n")
    new = [trailer for trailer in trailers if trailer not in last.split("\n")]
    gap = "\n" if head and _TRAILERS.fullmatch(last) else "\n\n"
    return (message + gap + "\n".join(new) if new else message) + "\n"
