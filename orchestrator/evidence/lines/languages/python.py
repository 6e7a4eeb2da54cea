"""Python."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from orchestrator.evidence.lines.languages.rules import (
    CRASH,
    DROPPED,
    OTHER_VALUE,
    Position,
    Rules,
    first_child,
    is_log_call,
    kinds,
    other_literal,
)
from orchestrator.evidence.lines.mutation import Mutation, Splice, insert, replace
from orchestrator.evidence.syntax import text, walk

if TYPE_CHECKING:
    from tree_sitter import Node

_SIMPLE = kinds(
    "expression_statement raise_statement break_statement continue_statement delete_statement assert_statement"
)
_DECLARES = re.compile(
    r"(\w+\.)?(get_?[lL]ogger|TypeVar|ParamSpec|TypeVarTuple|NewType|Literal|Union|Optional|Callable)"
)
_FOR_TYPES = re.compile(r"@(\w+\.)?(overload|override|final|abstractmethod|runtime_checkable)")


class Python(Rules):
    functions = kinds("function_definition")
    loops = kinds("for_statement while_statement")
    branches = loops | kinds("if_statement elif_clause except_clause case_clause")
    groups = kinds("class_definition try_statement with_statement match_statement")
    sequences = kinds("module block")
    namespaces = kinds("module class_definition block")
    collections = kinds("list set dictionary tuple")
    not_code = kinds(
        "comment line_continuation import_statement import_from_statement future_import_statement pass_statement"
        " type -> type_parameter type_alias_statement"
    )
    true, false, and_, or_ = "True", "False", "and", "or"
    harmless = "\nif __name__ is None :  _harmless: int = None\n"

    def is_code(self, node: Node) -> bool:
        match node.type:
            case "expression_statement":
                return _has_effect(node.named_children[0])
            case "if_statement" if text(node.child_by_field_name("condition")).endswith("TYPE_CHECKING"):
                return node.child_by_field_name("alternative") is not None
            case "decorator":
                return not _FOR_TYPES.fullmatch(text(node))
            case "function_definition":
                return text(self.body(node)[-1] if self.body(node) else None) != "..."
        return super().is_code(node)

    def body(self, node: Node) -> list[Node]:
        return next((self.statements(child) for child in node.children if child.type == "block"), [])

    def condition(self, node: Node) -> Node | None:
        if node.type in ("conditional_expression", "if_clause"):
            return [child for child in node.named_children if not child.is_extra][node.type != "if_clause"]
        return super().condition(node)

    def is_entry(self, node: Node, parent: Node) -> bool:
        return node.type == "keyword_argument" or super().is_entry(node, parent)

    def skip_function(self, function: Node, body: Sequence[Node]) -> list[Mutation]:
        # The body stays, since a `yield` in it decides what kind of function this is.
        first = body[0]
        line = (function.text or b"")[: first.start_byte - function.start_byte].rpartition(b"\n")[2].decode("latin-1")
        early = "return; " if line.strip() else f"return\n{line}"
        return [Mutation("this function doing nothing", insert(first.start_byte, early))]

    def skip_branch(self, branch: Node, body: Sequence[Node]) -> list[Mutation]:
        instead = b"break" if branch.type in self.loops else b"raise" if branch.type == "except_clause" else b"pass"
        return [Mutation("this block skipped", (Splice(body[0].start_byte, body[-1].end_byte, instead),))]

    def unwrap(self, group: Node) -> list[Mutation]:
        clause = first_child(group)
        if clause is None or clause.type != "with_clause":
            return []
        if any(node.type == "as_pattern" for node in walk(clause)):  # The body needs that name.
            return []
        return [Mutation("this `with` taken away", (Splice(group.start_byte, clause.end_byte, b"if True"),))]

    def mutate_empty(self, branch: Node) -> list[Mutation]:
        return [Mutation(CRASH, replace(first, "raise SystemError")) for first in self.body(branch)[:1]]

    def mutate(self, node: Node, position: Position) -> list[Mutation] | None:
        dropped = [Mutation(DROPPED, replace(node, "pass"))]
        inner = first_child(node) if node.type in ("return_statement", "expression_statement") else None
        if node.type == "decorator":
            return [Mutation("this decorator dropped", replace(node, ""))]
        if node.type == "return_statement" and position.is_last:
            return _other_value(inner) if inner else [Mutation(CRASH, replace(node, "raise SystemError"))]
        if inner and inner.type == "assignment" and (value := inner.child_by_field_name("right")):
            target = inner.child_by_field_name("left")
            # Without its first assignment a name is missing, which says nothing of its value.
            if target and target.type == "identifier":
                return (dropped if text(target) in position.names else []) + _other_value(value)
            if target and target.type in ("pattern_list", "tuple_pattern"):
                return [*dropped, Mutation(OTHER_VALUE, replace(value, f"[None] * {target.named_child_count}"))]
        return dropped if node.type in _SIMPLE or node.type == "return_statement" else None


def _has_effect(expression: Node) -> bool:
    if expression.type in ("assignment", "augmented_assignment"):
        value = expression.child_by_field_name("right")
        if value is None or text(expression.child_by_field_name("left")) == "__all__":
            return False
        if text(expression.child_by_field_name("type")).endswith("TypeAlias"):
            return False
        return not (value.type in ("call", "subscript") and _DECLARES.fullmatch(text(value.named_children[0])))
    return expression.type not in ("string", "concatenated_string", "ellipsis") and not is_log_call(expression)


def _other_value(value: Node) -> list[Mutation]:
    return other_literal(value) or [Mutation(OTHER_VALUE, replace(value, "1" if value.type == "none" else "None"))]
