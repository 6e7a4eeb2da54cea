"""Files that come with a task, such as a screenshot or a log, and the links in its text that were not fetched."""

import hashlib
import re
from collections.abc import Iterable, Sequence
from itertools import count
from pathlib import PurePosixPath
from typing import NamedTuple

from orchestrator.domain.errors import SetupError
from orchestrator.domain.model import Model

MAX_FILES = 20
MAX_FILE_BYTES = 10 * 2**20
MAX_TOTAL_BYTES = 25 * 2**20
TOO_MUCH = "attachments_too_large"
_IMAGES = {
    ".png": rb"\x89PNG\r\n\x1a\n",
    ".jpg": rb"\xff\xd8\xff",
    ".gif": rb"GIF8[79]a",
    ".webp": rb"(?s)RIFF.{4}WEBP",
}
"""The formats that models can be shown, by how each begins."""


class NewFile(NamedTuple):
    name: str
    content: bytes
    links: tuple[str, ...] = ()
    """How the task's text refers to it, if it does."""


class Attachment(Model):
    name: str
    """In the packet's attachments/."""
    key: str
    """The name of the artifact that holds it."""
    size: int
    links: tuple[str, ...] = ()
    held_by: int | None = None
    """The task whose artifact it is, if that is not this one but the one that it was split from."""

    @classmethod
    def of(cls, file: NewFile) -> "Attachment":
        name = _safe_name(file)
        key = f"attachments/{hashlib.sha256(file.content).hexdigest()[:12]}/{name}"
        return cls(name=name, key=key, size=len(file.content), links=tuple(link[:2000] for link in file.links[:20]))

    @property
    def is_image(self) -> bool:
        return PurePosixPath(self.name).suffix in _IMAGES

    def inherited_from(self, task_id: int) -> "Attachment":
        return self.but(held_by=self.held_by or task_id)


class LeftLink(Model):
    link: str
    why: str


def with_added(present: Sequence[Attachment], new: Iterable[Attachment]) -> tuple[Attachment, ...]:
    """Each under a name of its own, and the same file only once. Raises SetupError past a limit."""
    found = {attachment.key: attachment for attachment in present}
    for attachment in new:
        if known := found.get(attachment.key):
            found[known.key] = known.but(links=tuple(dict.fromkeys((*known.links, *attachment.links))))
        else:
            found[attachment.key] = attachment.but(name=_free_name(attachment.name, found.values()))
        require_within_limits([(each.name, each.size) for each in found.values()])
    return tuple(found.values())


def require_within_limits(sizes: Sequence[tuple[str, int]]) -> None:
    for name, size in sizes:
        if size > MAX_FILE_BYTES:
            raise SetupError(TOO_MUCH, f"{name} is too large: the limit is {MAX_FILE_BYTES >> 20} MiB.")
    if len(sizes) > MAX_FILES:
        raise SetupError(TOO_MUCH, f"A task may have {MAX_FILES} attachments at most.")
    if sum(size for _, size in sizes) > MAX_TOTAL_BYTES:
        raise SetupError(TOO_MUCH, f"A task's attachments may have {MAX_TOTAL_BYTES >> 20} MiB in all.")


def image_suffix(content: bytes) -> str | None:
    return next((suffix for suffix, start in _IMAGES.items() if re.match(start, content)), None)


def _safe_name(file: NewFile) -> str:
    """Fit for a path, a prompt and a shell. An image gets its true suffix, from which the CLIs take its type."""
    typed = PurePosixPath(re.sub(r"[^\w.-]+", "-", re.split(r"[/\\]", file.name)[-1]).strip(".-") or "file")
    stem, suffix = typed.stem[:50], typed.suffix[:10].lower()
    if true := image_suffix(file.content):
        return stem + true
    return stem + suffix + ".bin" * (suffix in (*_IMAGES, ".jpeg"))


def _free_name(name: str, others: Iterable[Attachment]) -> str:
    taken, path = {other.name.casefold() for other in others}, PurePosixPath(name)
    choices = (name if number == 1 else f"{path.stem}-{number}{path.suffix}" for number in count(1))
    return next(choice for choice in choices if choice.casefold() not in taken)
