"""A diff as numbered lines, in blocks that can be highlighted and sent one at a time."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal, NamedTuple

from markupsafe import Markup, escape

from orchestrator.domain.changes import Edit
from orchestrator.domain.text import printable
from orchestrator.workspace import diffs, hunks
from orchestrator.workspace.private_git import PrivateGit

BLOCK_LINES = 200
_LONGEST_LINE = 2000
_REMARK = re.compile(r"(old|new) mode |new file mode (?!100644)|Binary files ")


class DiffLine(NamedTuple):
    kind: Literal["added", "removed", "same", "hunk", "remark"]
    text: str
    old: int | None = None
    new: int | None = None


@dataclass(frozen=True)
class File:
    number: int
    path: str
    old_path: str | None
    status: str
    generated: bool
    added: int
    removed: int
    blocks: tuple[tuple[DiffLine, ...], ...]


def between(private_git: PrivateGit, old: str, new: str) -> tuple[File, ...]:
    """The changed files. The result is cached, because a page asks for each block in a request of its own."""
    return private_git.cached(
        (between, old, new),
        lambda: tuple(_file(number, edit) for number, edit in enumerate(diffs.edits(private_git, old, new))),
    )


def _file(number: int, edit: Edit) -> File:
    lines = tuple(_lines(edit.patch.decode(errors="backslashreplace")))
    blocks = tuple(lines[start : start + BLOCK_LINES] for start in range(0, len(lines), BLOCK_LINES))
    return File(
        number, edit.path, edit.old_path, edit.status, edit.generated, len(edit.added), len(edit.removed), blocks
    )


def _lines(patch: str) -> Iterator[DiffLine]:
    for part in hunks.parse(patch):
        if isinstance(part, hunks.Hunk):
            yield from _hunk_lines(part)
        elif _REMARK.match(part):
            yield DiffLine("remark", "A binary file" if part.startswith("Binary") else part)


def _hunk_lines(hunk: hunks.Hunk) -> Iterator[DiffLine]:
    yield DiffLine("hunk", hunk.header)
    for sign, text, old, new in hunk.numbered():
        if sign == "\\":
            yield DiffLine("remark", text.strip())
            continue
        yield DiffLine("added" if sign == "+" else "removed" if sign == "-" else "same", text[:_LONGEST_LINE], old, new)
        if (hidden := len(text) - _LONGEST_LINE) > 0:
            yield DiffLine("remark", f"That line goes on for {hidden:,} more characters. The raw patch has them.")


def highlighted(path: str, block: Sequence[DiffLine]) -> list[tuple[DiffLine, Markup]]:
    """Each side of each hunk is read as one text, so that a string or comment may span lines."""
    from orchestrator.console.highlighting import highlight  # Pygments stays unloaded until somebody opens a diff.

    shown = [printable(re.sub("\r$", "\N{SYMBOL FOR CARRIAGE RETURN}", line.text)) for line in block]
    marked = list(map(escape, shown))
    starts = [0, *(index for index, line in enumerate(block) if line.kind == "hunk"), len(block)]
    for start, end in pairwise(starts):
        for side in ("removed", "added"):
            indexes = [index for index in range(start, end) if block[index].kind in (side, "same")]
            if side == "added" or any(block[index].kind == side for index in indexes):
                for index, html in zip(indexes, highlight(path, [shown[index] for index in indexes]), strict=True):
                    marked[index] = html
    return list(zip(block, marked, strict=True))
