"""Notices a change undoing lines that a person wrote or removed.

Each version is taken as its diff from its own base, so a rebase or a newer base in between makes no difference.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from orchestrator.domain.changes import Edit, Flag
from orchestrator.domain.text import listing

_Line = tuple[str, str]
"""A file's path on the base, and a line of it."""


def undone(by_hand: Iterable[tuple[Sequence[Edit], Sequence[Edit]]], now: Sequence[Edit]) -> Iterator[Flag]:
    """`by_hand` has the change before and after each time that a person edited it, oldest first."""
    wanted: dict[_Line, tuple[int, int]] = {}
    for before, after in by_hand:
        old, new = _gains(before), _gains(after)
        wanted |= {line: (old[line], new[line]) for line in old.keys() | new.keys() if old[line] != new[line]}
    found = _gains(now) if wanted else Counter()
    undone_in: dict[str, set[str]] = {}
    for line, (was, made) in wanted.items():
        if found[line] < made > was:
            undone_in.setdefault(line[0], set()).add("drops what a person wrote")
        elif found[line] > made < was:
            undone_in.setdefault(line[0], set()).add("brings back what a person removed")
    for path, ways in sorted(undone_in.items()):
        yield Flag(kind="undoes_hand_edit", detail=f"the change {listing(sorted(ways, reverse=True))}", file=path)


def _gains(edits: Sequence[Edit]) -> Counter[_Line]:
    """How many times more than the base a version has each line. Spacing and lone brackets do not count."""
    gains: Counter[_Line] = Counter()
    for edit in edits:
        path = edit.old_path or edit.path
        added = [edit.content] if edit.binary else (text for _, text in edit.added)
        gains.update(_lines(path, added))
        gains.subtract(_lines(path, edit.removed))
    return gains


def _lines(path: str, texts: Iterable[str]) -> Iterator[_Line]:
    return ((path, "".join(text.split())) for text in texts if any(map(str.isalnum, text)))
