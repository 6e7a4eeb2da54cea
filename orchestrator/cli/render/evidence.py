"""The evidence, laid out for a terminal."""

from collections.abc import Iterator, Sequence

from orchestrator.cli.render.text import print_section
from orchestrator.views.evidence import EvidenceView, Mark, ResultRow, Statement

_MARKS: dict[Mark, str] = {"yes": "[ok]", "no": "[!!]", "maybe": "[!] ", "unknown": "[-] "}
_INDENT = " " * 5


def print_evidence(view: EvidenceView, *, is_brief: bool = False) -> None:
    print_section(f"Evidence, from experiments on {view.evidence.head[:12]}", _lines(view, is_brief))


def result_lines(rows: Sequence[ResultRow], most: int = 10) -> Iterator[str]:
    return _indented([f"{_MARKS[row.mark]} {row.name}: {row.result}" for row in rows], most)


def _lines(view: EvidenceView, is_brief: bool) -> Iterator[str]:
    yield _statement(view.tests)
    if not is_brief:
        yield from result_lines(view.other_tests)
    if view.lines:
        yield _statement(view.lines)
        yield from _indented([f"{row.place}  {row.reason}" for row in view.unchecked], 5 if is_brief else 40)
    if view.independent:
        yield _statement(view.independent)


def _statement(statement: Statement) -> str:
    return f"{_MARKS[statement.mark]} {statement.text}"


def _indented(lines: Sequence[str], most: int) -> Iterator[str]:
    yield from (_INDENT + line for line in lines[:most])
    if len(lines) > most:
        yield f"{_INDENT}and {len(lines) - most} more; --json has them all"
