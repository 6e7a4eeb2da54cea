"""A diff laid out for one page: what is sent at once, and where the findings and the unchecked lines go."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from markupsafe import Markup

from orchestrator.console.diffs import DiffLine, File, highlighted
from orchestrator.domain.findings import Finding
from orchestrator.views.evidence import UncheckedRow

_LINES_AT_ONCE = 600
"""How many lines come with the page, besides blocks that have a finding. The browser fetches the rest on scrolling."""
LINKED_RANGES = 20
"""The page links to so many ranges of unchecked lines, so the blocks in which they end come with it too."""


class UncheckedMark(NamedTuple):
    number: int
    """Of its range, among all those of the evidence."""
    row: UncheckedRow
    is_last: bool
    """Whether the diff shows no later line of the range. The reason goes under that one."""


@dataclass(frozen=True)
class Block:
    number: int
    size: int
    lines: list[tuple[DiffLine, Markup]] | None


@dataclass(frozen=True)
class AnnotatedFile:
    file: File
    blocks: list[Block]
    findings: dict[int | None, list[Finding]]
    """By line. Those about the whole file, or about a line that the diff does not show, are under None."""
    unchecked: dict[int, UncheckedMark]
    """By the head's line."""
    unchecked_elsewhere: list[UncheckedMark]
    """The file's ranges of which the diff shows no line."""


@dataclass(frozen=True)
class AnnotatedDiff:
    old: str
    new: str
    annotated_files: list[AnnotatedFile]

    @classmethod
    def of(
        cls, old: str, new: str, files: Iterable[File], findings: Sequence[Finding], unchecked: Sequence[UncheckedRow]
    ) -> "AnnotatedDiff":
        annotated_files, room = [], _LINES_AT_ONCE
        for file in files:
            placed, marks = _placed(file, findings), unchecked_marks(file, unchecked)
            linked = {line for line, mark in marks.items() if mark.is_last and mark.number < LINKED_RANGES}
            wanted = linked | set(filter(None, placed))
            blocks = []
            for number, lines in enumerate(file.blocks):
                is_wanted = bool(wanted) and any(line.new in wanted for line in lines)
                at_once = is_wanted or (room > 0 and not file.generated)
                room -= len(lines) * at_once
                blocks.append(Block(number, len(lines), highlighted(file.path, lines) if at_once else None))
            marked = {mark.number for mark in marks.values()}
            elsewhere = [
                UncheckedMark(number, row, is_last=True)
                for number, row in enumerate(unchecked)
                if row.lines.file == file.path and number not in marked
            ]
            annotated_files.append(AnnotatedFile(file, blocks, placed, marks, elsewhere))
        return cls(old, new, annotated_files)


def unchecked_marks(file: File, unchecked: Sequence[UncheckedRow]) -> dict[int, UncheckedMark]:
    own = [(number, row) for number, row in enumerate(unchecked) if row.lines.file == file.path]
    shown = {line.new for block in file.blocks for line in block} if own else set()
    marks: dict[int, UncheckedMark] = {}
    for number, row in own:
        lines = [line for line in range(row.lines.line, row.lines.end_line + 1) if line in shown]
        marks |= {line: UncheckedMark(number, row, line == lines[-1]) for line in lines}
    return marks


def _placed(file: File, findings: Sequence[Finding]) -> dict[int | None, list[Finding]]:
    own = [finding for finding in findings if finding.file == file.path]
    shown = {line.new for block in file.blocks for line in block} if own else set()
    placed = defaultdict(list)
    for finding in own:
        placed[finding.line if finding.line in shown else None].append(finding)
    return dict(placed)
