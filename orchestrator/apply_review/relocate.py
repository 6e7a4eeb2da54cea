"""Where the lines of a reviewed file are now. Pure."""

from collections.abc import Iterable, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple


class Swap(NamedTuple):
    """Lines of the reviewed file, counted from 0, and what a suggestion puts in their place."""

    start: int
    end: int
    new: list[str]

    @property
    def growth(self) -> int:
        return len(self.new) - (self.end - self.start)


class Placement(NamedTuple):
    start: int
    matches: bool
    """The lines are as they were reviewed, and only this review's own suggestions have moved them."""
    is_applied: bool = False


def place(reviewed: list[str], current: list[str], swap: Swap, others: Sequence[Swap]) -> Placement:
    """`others` are the review's other suggestions for the file, any of which may have been applied."""
    old = reviewed[swap.start : swap.end]
    above = sorted(other for other in others if other.end <= swap.start)
    below = _sums(other.growth for other in others if other.start >= swap.end)
    starts = _after_some_of(reviewed, current, swap.start, above)

    def explains_the_length(start: int, own: int) -> bool:
        return len(current) - len(reviewed) - (start - swap.start) - own in below

    def holds(start: int, lines: list[str]) -> bool:
        return current[start : start + len(lines)] == lines

    def is_applied(start: int) -> bool:
        by_length = explains_the_length(start, swap.growth) and not explains_the_length(start, 0)
        if not holds(start, swap.new + (reviewed[swap.end : swap.end + 1] if swap.growth < 0 else [])):
            return False
        if swap.growth > 0:  # It may well keep the old lines, so those prove nothing.
            return by_length or reviewed[swap.start : swap.start + len(swap.new)] != swap.new
        return by_length or not holds(start, old)

    if applied := [start for start in starts if is_applied(start)]:
        return Placement(applied[0], matches=False, is_applied=True)
    if intact := [start for start in starts if holds(start, old)]:
        return Placement(max(intact, key=lambda start: explains_the_length(start, 0)), matches=True)
    start, is_whole = _aligned(reviewed, current, swap)
    if swap.new and any(is_applied(at) for at in range(max(start - max(swap.growth, 0), 0), start + 1)):
        return Placement(start, matches=False, is_applied=True)
    return Placement(start, is_whole and start - swap.start in _sums(other.growth for other in above))


def _after_some_of(reviewed: list[str], current: list[str], line: int, above: Sequence[Swap]) -> list[int]:
    """Where this line would be, if all that precedes it is as reviewed but for some of these swaps."""
    reached = {(0, 0)}
    for swap in (*above, Swap(line, line, [])):
        arrivals = set()
        for was, now in reached:
            expected = reviewed[was : swap.start] + swap.new
            if was <= swap.start and current[now : now + len(expected)] == expected:
                arrivals.add((swap.end, now + len(expected)))
        reached |= arrivals
    return sorted(now for _, now in arrivals)


def _aligned(reviewed: list[str], current: list[str], swap: Swap) -> tuple[int, bool]:
    """The best guess, and whether the lines are there unchanged."""
    for tag, start, end, now, _ in SequenceMatcher(None, reviewed, current).get_opcodes():
        if start <= swap.start < end:
            return now + swap.start - start, tag == "equal" and swap.end <= end
    return swap.start, False


def _sums(growths: Iterable[int]) -> set[int]:
    sums = {0}
    for growth in growths:
        sums |= {total + growth for total in sums}
    return sums
