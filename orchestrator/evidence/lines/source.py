"""One version of a file, seen without its comments, imports, types, logging, layout and tests."""

from __future__ import annotations

import hashlib
import posixpath
import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import TYPE_CHECKING

from orchestrator.evidence import syntax
from orchestrator.evidence.lines.languages.rules import Rules
from orchestrator.evidence.lines.languages.table import RULES

if TYPE_CHECKING:
    from tree_sitter import Node

WORD = re.compile(rb"\w+")
_LONGEST_LINE = 5000
_PLAIN_TOKEN = re.compile(rb"""\w+|"[^"]*"?|'[^']*'?|\S""")
_HASH_COMMENT = re.compile(rb"\s*#")
_SLASH_COMMENT = re.compile(rb"\s*(//|/\*|\*\s|\*/|\*$|import\s|using\s[\w.]+;|package\s|#include\b)")
_OTHER_COMMENT = re.compile(rb"\s*(--\s|<!--.*-->\s*$)")
_LIKE_C = re.compile(r"\.(c|h|cc|cpp|hpp|cs|java|kts?|scala|swift|dart|php|proto|s?css|less|jsonc|zig|mod|gradle)")
_INDENTED = re.compile(r"\.(ya?ml|mk|hs|nim|coffee|pyx|)")
_TEXTS = frozenset(("string_content", "string_fragment", "char_literal", "regex"))
_OPERATIONS = re.compile(r"(binary|boolean|unary|not|comparison|conditional|ternary)_\w+|await\w*")
_LAYOUT = {
    ("parenthesized_expression", "("),
    ("parenthesized_expression", ")"),
    ("typed_parameter", ":"),
    ("typed_default_parameter", ":"),
    ("assignment", ":"),
}
_SILENT = frozenset(b'{ } ( ) [ ] , ; : else try finally do default unsafe " """ `'.split())


@dataclass(frozen=True)
class Scope:
    """A function that no other holds, or a statement outside any function."""

    start: int
    end: int
    name: str
    """What other code calls it, if that is known."""
    digest: str
    """Of its text, and of the names of what holds it."""


class Source:
    """Only what is on the `wanted` lines is looked at, so the work grows with the diff and not with the file."""

    def __init__(self, path: str, content: bytes, wanted: Iterable[int], *, parse: bool = True) -> None:
        self.path, self.content, self._wanted = path, content, sorted(wanted)
        self._starts = [0, *accumulate(len(line) + 1 for line in content.split(b"\n"))]
        is_minified = any(len(self.line(number)) > _LONGEST_LINE for number in self._wanted)
        is_parsed = parse and not is_minified and len(content) <= syntax.MAX_PARSED_BYTES
        self.language = syntax.language_of(path) if is_parsed else None
        self.rules = RULES[self.language] if self.language else None
        self.root = syntax.parse(self.language, content) if self.language else None
        self.line_count = content.count(b"\n") + (not content.endswith(b"\n") and bool(content))
        self.tokens: dict[int, list[bytes]] = defaultdict(list)
        """By line. Two texts with the same tokens are the same code."""
        self.code_lines: set[int] = set()
        """Those with more than brackets and words such as `else`."""
        self.test_lines: set[int] = set()
        if self.root and self.rules:
            self._read_tree(self.root, self.rules)
        else:
            self._read_plain_text()

    def offset(self, line: int) -> int:
        return min(self._starts[min(line, len(self._starts)) - 1], len(self.content))

    def text(self, lines: range) -> bytes:
        return self.content[self.offset(lines.start) : self.offset(lines.stop)]

    def line(self, number: int) -> bytes:
        return self.text(range(number, number + 1))

    def wanted_in(self, lines: range) -> list[int]:
        return self._wanted[bisect_left(self._wanted, lines.start) : bisect_left(self._wanted, lines.stop)]

    def is_wanted(self, node: Node) -> bool:
        lines = syntax.lines(node)
        return bisect_left(self._wanted, lines.start) < bisect_left(self._wanted, lines.stop)

    def code_children(self, node: Node) -> list[Node]:
        """Those that are code and are on a wanted line."""
        assert self.rules
        children = node.children
        tests = {test.id: test for test in self.rules.test_nodes(children)}
        for test in tests.values():
            self.test_lines.update(self.wanted_in(syntax.lines(test)))
        return [child for child in children if self.is_wanted(child) and child.id not in tests and self.is_code(child)]

    def is_code(self, node: Node) -> bool:
        assert self.rules
        if node.type == "if_statement" and not node.child_by_field_name("alternative"):
            body, condition = self.rules.body(node), node.child_by_field_name("condition")
            only_logs = all(child.type == "expression_statement" and not self.rules.is_code(child) for child in body)
            if body and only_logs and not node.child_by_field_name("initializer") and not _calls_more(condition):
                return False
        return self.rules.is_code(node)

    def _read_tree(self, root: Node, rules: Rules) -> None:
        pending: list[tuple[Node, int] | tuple[int, bytes]] = [(root, 0)]
        while pending:
            match pending.pop():
                case (int(line), bytes(mark)):
                    self.tokens[line].append(mark)
                case (node, int(depth)) if not isinstance(node, int):
                    pending += reversed(list(self._expand(node, depth, rules)))

    def _expand(self, node: Node, depth: int, rules: Rules) -> Iterator[tuple[Node, int] | tuple[int, bytes]]:
        """Its children, among marks for what layout and brackets say of the structure."""
        if is_token(node):
            self._add_token(node)
            return
        lines, is_operation = syntax.lines(node), _OPERATIONS.fullmatch(node.type)
        is_indented = self.language == "python" and node.type in rules.sequences
        if is_operation:
            yield lines[0], b"\0("
        for child in self.code_children(node):
            if is_indented:
                yield syntax.lines(child)[0], b"\0%d" % depth
            if child.type not in (",", ";") and (node.type, child.type) not in _LAYOUT:
                yield child, depth + is_indented
        if is_operation:
            yield lines[-1], b"\0)"

    def _add_token(self, node: Node) -> None:
        for line in self.wanted_in(syntax.lines(node)):
            token = self.content[max(node.start_byte, self.offset(line)) : min(node.end_byte, self.offset(line + 1))]
            token = token.replace(b"\r\n", b"\n")
            if node.type == "jsx_text":
                self.tokens[line] += token.split()
            else:
                token = token if node.type in _TEXTS else token.replace(b"'", b'"')
                self.tokens[line].append(token)
            if token.strip() and token not in _SILENT:
                self.code_lines.add(line)

    def _read_plain_text(self) -> None:
        suffix = posixpath.splitext(self.path)[1].lower()
        comments = (_SLASH_COMMENT,) if _LIKE_C.fullmatch(suffix) else (_HASH_COMMENT, _OTHER_COMMENT)
        for number in self._wanted:
            line = self.line(number)
            if line.strip() and not any(comment.match(line) for comment in comments):
                indentation = [b"\0" + line[: -len(line.lstrip())]] if _INDENTED.fullmatch(suffix) else []
                tokens = _PLAIN_TOKEN.findall(line.rstrip())
                self.tokens[number] = indentation + tokens
                if not _SILENT.issuperset(tokens):
                    self.code_lines.add(number)

    def scopes_on(self, lines: range) -> list[Scope]:
        first = bisect_right(self._scopes, self.offset(lines.start), key=lambda scope: scope.end)
        return self._scopes[first : bisect_left(self._scopes, self.offset(lines.stop), key=lambda scope: scope.start)]

    @cached_property
    def _scopes(self) -> list[Scope]:
        found, pending = [], [(self.root, "")] if self.root else []
        while pending and self.rules:
            node, holders = pending.pop()
            if node.type in self.rules.namespaces or node.type == "decorated_definition":
                pending += [(child, f"{holders} {_name(node)}") for child in reversed(node.named_children)]
            elif not node.is_extra:
                digest = hashlib.sha256(holders.encode() + (node.text or b"")).hexdigest()
                found.append(Scope(node.start_byte, node.end_byte, _name(node), digest))
        return found or [Scope(0, len(self.content), "", hashlib.sha256(self.content).hexdigest())]


def is_token(node: Node) -> bool:
    return node.child_count == 0 or node.type in _TEXTS


def _name(node: Node) -> str:
    holder = node.named_children[0] if node.type in ("lexical_declaration", "expression_statement") else node
    named = holder.child_by_field_name("name") or holder.child_by_field_name("left")
    return name if (name := syntax.text(named)).isidentifier() else ""


def _calls_more(condition: Node | None) -> bool:
    """Whether it calls anything but a logger, and so may have an effect."""
    written = syntax.text(condition)
    return bool(re.search(r"\w\(", written)) and "log" not in written.lower()
