"""Enough of YAML to say which keys a value sits under. It accepts any text."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

_DASHES = re.compile(r" *+((?:- ++)*+)")
_KEY = re.compile(r"[\"']?([\w./-]++)[\"']?:(?: ++|$)")
_COMMENT = re.compile(r"(^|\s)#.*")
_DEEPEST = 20


@dataclass(frozen=True)
class Entry:
    keys: tuple[str, ...]
    value: str
    """Empty for a key whose content follows it."""
    line: int
    owner: int
    """The line on which the enclosing mapping or list item starts."""


def outline(text: str) -> Iterator[Entry]:
    # The open keys and list items, each with its column and line. An item has no name.
    stack: list[tuple[int, str, int]] = []
    block: tuple[int, tuple[str, ...]] | None = None
    for number, raw in enumerate(text.split("\n"), 1):
        line = _COMMENT.sub("", raw).rstrip()
        if not line or not (dashes := _DASHES.match(line)):
            continue
        indent, column = dashes.start(1), dashes.end()
        if block and indent > block[0]:
            yield Entry(block[1], line.strip(), number, number)
            continue
        # A dash counts as one column further in, because it may stand level with its parent key.
        depth = indent + bool(dashes[1])
        stack = [level for level in stack if level[0] < depth][:_DEEPEST]
        if dashes[1]:
            stack.append((depth, "", number))
        owner = stack[-1][2] if stack else number
        if key := _KEY.match(line, column):
            stack.append((column, key[1], number))
        keys = tuple(name for _, name, _ in stack if name)
        value = line[key.end() if key else column :]
        block = (column if key else indent, keys) if value.rstrip("+-") in ("|", ">") else None
        for inner, item in _flow("" if block else value):
            yield Entry(keys + inner, item, number, owner)


def _flow(value: str) -> Iterator[tuple[tuple[str, ...], str]]:
    """The items of `[a, b]` or `{key: [a, b]}`, each with the last key before it; or the value itself."""
    if not value.startswith(("[", "{")):
        yield (), value.strip("\"'")
        return
    inner: tuple[str, ...] = ()
    for part in filter(None, map(str.strip, re.split(r"[\[\]{},]", value))):
        if key := _KEY.match(part):
            inner, part = (key[1],), part[key.end() :]
        yield inner, part.strip("\"'")
