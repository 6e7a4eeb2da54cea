"""Finds where a suggestion's lines are now, in a file that may have changed since it was reviewed."""

from collections.abc import Iterable, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple


class Replacement(NamedTuple):
    """Lines of the reviewed file, counted from 0, and what a suggestion puts in their place."""

    start: int
    end: int
    new: list[str]

    @property
    def growth(self) -> int:
        return len(self.new) - (self.end - self.start)


class LineMatch(NamedTuple):
    start: int
    matches: bool
    """True if the lines are as they were reviewed, and only this review's own suggestions have moved them."""
    is_applied: bool = False


def locate(
    reviewed: list[str], current: list[str], replacement: Replacement, others: Sequence[Replacement]
) -> LineMatch:
    """Find a replacement's lines in `current`, and tell whether it has been applied already.

    `others` are the review's other suggestions for the file, any of which may have been applied.
    """
    old = reviewed[replacement.start : replacement.end]
    above = sorted(other for other in others if other.end <= replacement.start)
    below = _subset_sums(other.growth for other in others if other.start >= replacement.end)
    starts = _possible_starts(reviewed, current, replacement.start, above)

    def explains_the_length(start: int, own: int) -> bool:
        return len(current) - len(reviewed) - (start - replacement.start) - own in below

    def has_lines_at(start: int, lines: list[str]) -> bool:
        return current[start : start + len(lines)] == lines

    def is_applied(start: int) -> bool:
        by_length = explains_the_length(start, replacement.growth) and not explains_the_length(start, 0)
        if not has_lines_at(
            start, replacement.new + (reviewed[replacement.end : replacement.end + 1] if replacement.growth < 0 else [])
        ):
            return False
        if replacement.growth > 0:  # A longer replacement often keeps the old lines, so finding them proves nothing.
            return (
                by_length or reviewed[replacement.start : replacement.start + len(replacement.new)] != replacement.new
            )
        return by_length or not has_lines_at(start, old)

    if applied := [start for start in starts if is_applied(start)]:
        return LineMatch(applied[0], matches=False, is_applied=True)
    if intact := [start for start in starts if has_lines_at(start, old)]:
        return LineMatch(max(intact, key=lambda start: explains_the_length(start, 0)), matches=True)
    start, is_whole = _align_by_diff(reviewed, current, replacement)
    if replacement.new and any(is_applied(at) for at in range(max(start - max(replacement.growth, 0), 0), start + 1)):
        return LineMatch(start, matches=False, is_applied=True)
    return LineMatch(start, is_whole and start - replacement.start in _subset_sums(other.growth for other in above))


def _possible_starts(reviewed: list[str], current: list[str], line: int, above: Sequence[Replacement]) -> list[int]:
    """Where this line could be now, if the only changes before it are some of the replacements in `above`."""
    reached = {(0, 0)}
    for replacement in (*above, Replacement(line, line, [])):
        arrivals = set()
        for was, now in reached:
            expected = reviewed[was : replacement.start] + replacement.new
            if was <= replacement.start and current[now : now + len(expected)] == expected:
                arrivals.add((replacement.end, now + len(expected)))
        reached |= arrivals
    return sorted(now for _, now in arrivals)


def _align_by_diff(reviewed: list[str], current: list[str], replacement: Replacement) -> tuple[int, bool]:
    """Guess the start line from a diff of the two files. Also returns whether the lines there are unchanged."""
    for tag, start, end, now, _ in SequenceMatcher(None, reviewed, current).get_opcodes():
        if start <= replacement.start < end:
            return now + replacement.start - start, tag == "equal" and replacement.end <= end
    return replacement.start, False


def _subset_sums(growths: Iterable[int]) -> set[int]:
    sums = {0}
    for growth in growths:
        sums |= {total + growth for total in sums}
    return sums
