"""What the planner asks about a language, with the answers that most languages share."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from orchestrator.evidence.lines.mutation import Mutation, Splice, replace, wrap
from orchestrator.evidence.syntax import text

if TYPE_CHECKING:
    from tree_sitter import Node

DROPPED = "this statement dropped"
OTHER_VALUE = "another value here"
CRASH = "a crash here"

_LOGGER = r"(?:\w+\.)*(?:_*(?:\w+_)?(?:log|logger|logging)|\w*Logger|slog|klog|glog|logrus|console)(?:\(\))?"
_LEVEL = r"(?:trace|debug|info|warn|warning|error|exception|critical|log|print)(?:f|ln|w|context)?"
_LOG_CALL = re.compile(rf"{_LOGGER}\.{_LEVEL}|debug", re.IGNORECASE)
_OPPOSITES = {"True": "False", "False": "True", "true": "false", "false": "true"}
_LONGEST_NAME = 200


@dataclass(frozen=True)
class Position:
    """Where a statement is."""

    parent: Node
    function: Node | None
    is_last: bool
    """Whether its function has nothing more to do after it."""
    names: Container[str]
    """Those that its function has mentioned so far."""


class Rules(ABC):
    """The sets hold kinds of tree-sitter nodes."""

    functions: frozenset[str]
    branches: frozenset[str]
    """Those with a body that may or may not run, loops among them."""
    loops: frozenset[str]
    groups: frozenset[str]
    """Those that only hold other code, such as a class or a `try`."""
    sequences: frozenset[str]
    """Those whose children are statements."""
    namespaces: frozenset[str]
    """Those between the root and the definitions of functions."""
    collections: frozenset[str]
    """Those from which an entry can be dropped."""
    not_code: frozenset[str]
    true, false, and_, or_ = "true", "false", "&&", "||"
    harmless: str
    """Code to append that changes no behaviour, but that a linter, a formatter or a type checker would refuse."""

    def is_code(self, node: Node) -> bool:
        """False for comments, imports, types and logging."""
        return node.type not in self.not_code

    def test_nodes(self, children: Sequence[Node]) -> Iterator[Node]:
        """Those among siblings that are tests, in a file of code."""
        return iter(())

    def prelude(self, content: bytes) -> tuple[Splice, ...]:
        """What every mutant needs."""
        return ()

    def body(self, node: Node) -> list[Node]:
        """The statements of a function or a branch."""
        block = node.child_by_field_name("consequence") or node.child_by_field_name("body")
        return self.statements(block) if block else []

    def statements(self, block: Node) -> list[Node]:
        if block.type not in self.sequences:
            return [block]
        return [child for child in block.named_children if not child.is_extra]

    def condition(self, node: Node) -> Node | None:
        """Of an `if` or a conditional expression."""
        return None if node.type in self.loops else node.child_by_field_name("condition")

    def is_entry(self, node: Node, parent: Node) -> bool:
        return parent.type in self.collections

    def force(self, condition: Node, value: bool) -> tuple[Splice, ...]:
        """It is still evaluated, so that its effects stay and its names are still used."""
        return wrap("((", condition, f") {self.or_} {self.true})" if value else f") {self.and_} {self.false})")

    @abstractmethod
    def skip_function(self, function: Node, body: Sequence[Node]) -> list[Mutation]:
        """Ways to make it do nothing. As in all these lists, the first that builds is the one that counts."""

    @abstractmethod
    def skip_branch(self, branch: Node, body: Sequence[Node]) -> list[Mutation]: ...

    @abstractmethod
    def mutate(self, node: Node, position: Position) -> list[Mutation] | None:
        """None unless it is a statement with an effect of its own. Empty if there is no way to mutate that."""

    def unwrap(self, group: Node) -> list[Mutation]:
        """Ways to run what it holds without it, if its first line has an effect of its own."""
        return []

    def mutate_empty(self, branch: Node) -> list[Mutation]:
        """For a branch with no code in it, such as a handler that swallows an error."""
        return []


def is_log_call(node: Node | None) -> bool:
    callee = node.child_by_field_name("function") if node else None
    if callee is None or callee.end_byte - callee.start_byte > _LONGEST_NAME:
        return False
    return bool(_LOG_CALL.fullmatch(text(callee)))


def other_literal(node: Node) -> list[Mutation]:
    """Empty unless it is a truth value, a whole number or a string."""
    if "string" in node.type:
        is_empty = not text(node).strip("\"'`")
        prefix = "b" if text(node).startswith(("b'", 'b"')) else ""
        return [Mutation(OTHER_VALUE, replace(node, prefix + ('"x"' if is_empty else '""')))]
    if node.end_byte - node.start_byte > _LONGEST_NAME:
        return []
    if (written := text(node)) in _OPPOSITES:
        return [Mutation(OTHER_VALUE, replace(node, _OPPOSITES[written]))]
    if re.fullmatch(r"-?[0-9][0-9_]*", written):
        others = [other for other in ("0", "1") if other != written]  # A compiler may refuse to divide by 0.
        return [Mutation(OTHER_VALUE, replace(node, other)) for other in others]
    return []


def first_child(node: Node) -> Node | None:
    return next((child for child in node.named_children if not child.is_extra), None)


def kinds(names: str) -> frozenset[str]:
    return frozenset(names.split())
