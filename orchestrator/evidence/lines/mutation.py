"""An edit to one file, made to see whether a test notices."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from tree_sitter import Node


class Splice(NamedTuple):
    """Text to put in place of a range of bytes."""

    start: int
    end: int
    text: bytes


@dataclass(frozen=True)
class Mutation:
    what: str
    """Completes "the tests pass with …"."""
    splices: tuple[Splice, ...]
    pins: bool = True
    """Whether a failure shows that the tests check these lines. After a crash, it only shows that they run them."""


def replace(node: Node, text: str) -> tuple[Splice, ...]:
    return (Splice(node.start_byte, node.end_byte, text.encode()),)


def insert(offset: int, text: str) -> tuple[Splice, ...]:
    return (Splice(offset, offset, text.encode()),)


def wrap(before: str, first: Node, after: str, last: Node | None = None) -> tuple[Splice, ...]:
    return insert(first.start_byte, before) + insert((last or first).end_byte, after)


def apply(content: bytes, splices: Iterable[Splice]) -> bytes:
    """The splices must not overlap."""
    pieces, position = [], 0
    for start, end, text in sorted(splices, key=lambda splice: splice[:2]):
        pieces += [content[position:start], text]
        position = end
    return b"".join([*pieces, content[position:]])
