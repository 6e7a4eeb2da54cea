"""A diff as numbered lines, in blocks that can be highlighted and sent one at a time."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from typing import Literal, NamedTuple

from markupsafe import Markup, escape

from orchestrator.console.highlighting import highlight
from orchestrator.domain.changes import Edit
from orchestrator.domain.text import printable
from orchestrator.workspace import diffs
from orchestrator.workspace.private_git import PrivateGit

BLOCK_LINES = 200
_LONGEST_LINE = 2000
_HUNK = re.compile(r"@@ -(\d+)\S* \+(\d+)")
_REMARK = re.compile(r"(old|new) mode |new file mode (?!100644)|Binary files ")


class Line(NamedTuple):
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
    blocks: tuple[tuple[Line, ...], ...]


@lru_cache(maxsize=2)
def between(private_git: PrivateGit, old: str, new: str) -> tuple[File, ...]:
    return tuple(_file(number, edit) for number, edit in enumerate(diffs.edits(private_git, old, new)))


def _file(number: int, edit: Edit) -> File:
    lines = tuple(_lines(edit.patch.decode(errors="backslashreplace")))
    blocks = tuple(lines[start : start + BLOCK_LINES] for start in range(0, len(lines), BLOCK_LINES))
    return File(
        number, edit.path, edit.old_path, edit.status, edit.generated, len(edit.added), len(edit.removed), blocks
    )


def _lines(patch: str) -> Iterator[Line]:
    old = new = 0
    in_hunk = False
    for line in patch.removesuffix("\n").split("\n"):
        sign, text = line[:1], line[1 : _LONGEST_LINE + 1]
        if hunk := _HUNK.match(line):
            old, new, in_hunk = int(hunk[1]), int(hunk[2]), True
            yield Line("hunk", line)
        elif not in_hunk or line.startswith("diff --git "):
            in_hunk = False
            if _REMARK.match(line):
                yield Line("remark", "A binary file" if line.startswith("Binary") else line)
        elif sign == "\\":
            yield Line("remark", text.strip())
        else:
            kind: Literal["added", "removed", "same"] = "added" if sign == "+" else "removed" if sign == "-" else "same"
            yield Line(kind, text, None if sign == "+" else old, None if sign == "-" else new)
            old, new = old + (sign != "+"), new + (sign != "-")
            if (hidden := len(line) - 1 - len(text)) > 0:
                yield Line("remark", f"That line goes on for {hidden:,} more characters. The raw patch has them.")


def highlighted(path: str, block: Sequence[Line]) -> list[tuple[Line, Markup]]:
    """Each side of each hunk is read as one text, so that a string or comment may span lines."""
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
