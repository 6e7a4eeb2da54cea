"""The lines that one file's patch adds and removes, kept as offsets into the patch.

A string for each line would take several times the patch's size. So the patch is parsed once into runs of lines with
the same sign, and a run is decoded only while it is read.
"""

import re
from array import array
from collections.abc import Iterator

_RUN = re.compile(
    rb"^(?:@@ -[\d,]+ \+(\d+)|diff --git |(?:\+.*\n){1,1000}|(?:-.*\n){1,1000}|(?: .*\n){1,1000})", re.MULTILINE
)


class _Runs:
    def __init__(self, patch: bytes) -> None:
        self._patch = patch
        self._starts, self._ends, self._first_numbers = array("Q"), array("Q"), array("Q")
        self._count = 0

    def add(self, start: int, end: int, first_number: int, count: int) -> None:
        self._starts.append(start)
        self._ends.append(end)
        self._first_numbers.append(first_number)
        self._count += count

    def __len__(self) -> int:
        return self._count

    def _decoded(self) -> Iterator[tuple[int, list[str]]]:
        for start, end, number in zip(self._starts, self._ends, self._first_numbers, strict=True):
            text = self._patch[start : end - 1].decode(errors="replace")
            yield number, text[1:].split(f"\n{text[0]}")


class AddedLines(_Runs):
    def __iter__(self) -> Iterator[tuple[int, str]]:
        for first_number, lines in self._decoded():
            yield from enumerate(lines, first_number)


class RemovedLines(_Runs):
    def __iter__(self) -> Iterator[str]:
        for _, lines in self._decoded():
            yield from lines


def changed_lines(patch: bytes) -> tuple[AddedLines, RemovedLines]:
    added, removed = AddedLines(patch), RemovedLines(patch)
    number = None  # Of the next line in the new file. None in a file's header, whose `+++` and `---` are no changes.
    for run in _RUN.finditer(patch):
        start, end = run.span()
        sign = patch[start : start + 1]
        if sign in b"@d":
            number = int(run[1]) if run[1] else None
        elif number is not None:
            count = patch.count(b"\n", start, end)
            if sign != b" ":
                (added if sign == b"+" else removed).add(start, end, number, count)
            number += count if sign != b"-" else 0
    return added, removed
