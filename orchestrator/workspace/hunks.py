"""Parses the patches that git prints into hunks and numbered lines."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby

_HEADER = re.compile(r"@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@")


@dataclass(frozen=True)
class Hunk:
    header: str
    old_start: int
    old_count: int
    new_start: int
    new_count: int
    lines: list[str] = field(default_factory=list)

    def numbered(self) -> Iterator[tuple[str, str, int | None, int | None]]:
        """Each line's sign, its text, and its number in the old and the new file, or None where it is absent.

        The sign is `+`, `-`, a space, or a backslash for git's "No newline at end of file".
        """
        old, new = self.old_start, self.new_start
        for line in self.lines:
            sign = line[:1]
            in_old, in_new = sign in ("-", " "), sign in ("+", " ")
            yield sign, line[1:], old if in_old else None, new if in_new else None
            old, new = old + in_old, new + in_new


def parse(patch: str) -> list[Hunk | str]:
    """The patch in order: its hunks, and as plain strings the lines outside them, such as `new file mode 100755`."""
    parts: list[Hunk | str] = []
    hunk = None
    for line in patch.removesuffix("\n").split("\n"):
        if header := _HEADER.match(line):
            old_start, old_count, new_start, new_count = map(int, header.groups("1"))  # Git omits a count of 1.
            hunk = Hunk(line, old_start, old_count, new_start, new_count)
            parts.append(hunk)
        elif hunk is None or line.startswith("diff --git "):
            hunk = None
            parts.append(line)
        else:
            hunk.lines.append(line)
    return parts


def hunks(patch: bytes) -> list[Hunk]:
    return [part for part in parse(patch.decode(errors="replace")) if isinstance(part, Hunk)]


def changed_runs(patch: bytes) -> list[tuple[range, range]]:
    """The old and the new lines of each stretch of changed lines, as if the patch had no context."""
    runs = []
    for hunk in hunks(patch):
        # For a side with no lines, git gives the number of the line before.
        old, new = hunk.old_start + (not hunk.old_count), hunk.new_start + (not hunk.new_count)
        for is_context, lines in groupby(hunk.lines, key=lambda line: line.startswith(" ")):
            signs = Counter(line[:1] for line in lines)
            old_end, new_end = old + signs[" "] + signs["-"], new + signs[" "] + signs["+"]
            if not is_context and (signs["-"] or signs["+"]):
                runs.append((range(old, old_end), range(new, new_end)))
            old, new = old_end, new_end
    return runs
