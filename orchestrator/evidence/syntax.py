"""Parses source files with tree-sitter, which is loaded when the first one is parsed."""

from __future__ import annotations

import importlib
import posixpath
from collections.abc import Callable, Iterator
from functools import cache
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    import tree_sitter
    from tree_sitter import Node

Language = Literal["python", "javascript", "typescript", "tsx", "go", "rust"]

MAX_PARSED_BYTES = 2**20
"""A tree takes about a hundred times the memory of its source."""
_BY_SUFFIX: dict[str, Language] = {
    ".py": "python",
    ".js": "javascript",
    ".jsx": "javascript",
    ".mjs": "javascript",
    ".cjs": "javascript",
    ".ts": "typescript",
    ".mts": "typescript",
    ".cts": "typescript",
    ".tsx": "tsx",
    ".go": "go",
    ".rs": "rust",
}


def language_of(path: str) -> Language | None:
    return _BY_SUFFIX.get(posixpath.splitext(path)[1])


def parse(language: Language, source: bytes) -> Node:
    """The root of the syntax tree. Any bytes give one; `has_error` says whether they were well formed."""
    import tree_sitter

    return tree_sitter.Parser(_grammar(language)).parse(source).root_node


@cache
def _grammar(language: Language) -> tree_sitter.Language:
    import tree_sitter

    if language in ("typescript", "tsx"):
        return tree_sitter.Language(
            getattr(importlib.import_module("tree_sitter_typescript"), f"language_{language}")()
        )
    return tree_sitter.Language(importlib.import_module(f"tree_sitter_{language}").language())


def walk(root: Node, enter: Callable[[Node], bool] = lambda _: True) -> Iterator[Node]:
    """The node and all below it, in the order of the text, but for the children of those that `enter` refuses."""
    pending = [root]  # Not recursive: a long chain of `+` or `else if` is a deep tree.
    while pending:
        node = pending.pop()
        yield node
        if enter(node):
            pending.extend(reversed(node.children))


def text(node: Node | None) -> str:
    return (node.text or b"").decode(errors="replace") if node else ""


def lines(node: Node) -> range:
    """The numbers of the lines that it is on, counted from 1."""
    (first, _), (last, column) = node.start_point, node.end_point
    return range(first + 1, max(first, last - (column == 0)) + 2)
