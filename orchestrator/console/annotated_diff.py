"""A diff laid out for one page: what is sent at once, and where the findings go."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from markupsafe import Markup

from orchestrator.console.diffs import DiffLine, File, highlighted
from orchestrator.domain.findings import Finding

_LINES_AT_ONCE = 600
"""How many lines come with the page, besides blocks that have a finding. The browser fetches the rest on scrolling."""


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


@dataclass(frozen=True)
class AnnotatedDiff:
    old: str
    new: str
    annotated_files: list[AnnotatedFile]

    @classmethod
    def of(cls, old: str, new: str, files: Iterable[File], findings: Sequence[Finding]) -> "AnnotatedDiff":
        annotated_files, room = [], _LINES_AT_ONCE
        for file in files:
            placed = _placed(file, findings)
            blocks = []
            for number, lines in enumerate(file.blocks):
                has_finding = bool(placed) and any(line.new and line.new in placed for line in lines)
                at_once = has_finding or (room > 0 and not file.generated)
                room -= len(lines) * at_once
                blocks.append(Block(number, len(lines), highlighted(file.path, lines) if at_once else None))
            annotated_files.append(AnnotatedFile(file, blocks, placed))
        return cls(old, new, annotated_files)


def _placed(file: File, findings: Sequence[Finding]) -> dict[int | None, list[Finding]]:
    own = [finding for finding in findings if finding.file == file.path]
    shown = {line.new for block in file.blocks for line in block} if own else set()
    placed = defaultdict(list)
    for finding in own:
        placed[finding.line if finding.line in shown else None].append(finding)
    return dict(placed)
