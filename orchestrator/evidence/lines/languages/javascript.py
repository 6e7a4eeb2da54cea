"""JavaScript and TypeScript."""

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
from orchestrator.evidence.syntax import text

if TYPE_CHECKING:
    from tree_sitter import Node

_SIMPLE = kinds("expression_statement throw_statement break_statement continue_statement return_statement")
_DECLARATIONS = kinds("lexical_declaration variable_declaration")
_FIELDS = kinds("field_definition public_field_definition")
_NAMES = kinds("identifier shorthand_property_identifier comment")
_EXPORTS = re.compile(r"module\.exports(\.\w+)?|exports\.\w+")
_THROW = "throw new Error();"


class JavaScript(Rules):
    functions = kinds(
        "function_declaration function_expression generator_function generator_function_declaration arrow_function"
        " method_definition"
    )
    loops = kinds("for_statement for_in_statement while_statement do_statement")
    branches = loops | kinds("if_statement catch_clause switch_case switch_default")
    groups = kinds("class_declaration abstract_class_declaration class try_statement switch_statement enum_declaration")
    sequences = kinds("program statement_block switch_case switch_default")
    namespaces = kinds("program export_statement class_declaration abstract_class_declaration class_body")
    collections = kinds("array object")
    not_code = kinds(
        "comment hash_bang_line import_statement empty_statement type_annotation type_arguments type_parameters"
        " type_predicate_annotation asserts_annotation interface_declaration type_alias_declaration ambient_declaration"
        " function_signature method_signature abstract_method_signature index_signature implements_clause"
        " accessibility_modifier override_modifier readonly as satisfies type_identifier predefined_type generic_type"
        " union_type array_type object_type"
    )
    harmless = "\n;if (false) { void  0 }\n"

    def is_code(self, node: Node) -> bool:
        if node.type == "export_statement":
            inner = node.child_by_field_name("declaration") or node.child_by_field_name("value")
            return inner is not None and inner.type != "identifier" and self.is_code(inner)
        if node.type == "expression_statement" and (inner := first_child(node)):
            return not (inner.type == "string" or is_log_call(inner) or _is_require(inner) or _only_exports(inner))
        if node.type in _DECLARATIONS:
            return not all(_is_require(child.child_by_field_name("value")) for child in node.named_children)
        if node.type in _FIELDS:
            return node.child_by_field_name("value") is not None
        return super().is_code(node)

    def prelude(self, content: bytes) -> tuple[Splice, ...]:
        """Many test commands also run ESLint or check types, and either would refuse most mutants."""
        start = content.find(b"\n") + 1 if content.startswith(b"#!") else 0
        return insert(start, "/* eslint-disable */ // @ts-nocheck\n")

    def body(self, node: Node) -> list[Node]:
        if node.type not in ("switch_case", "switch_default"):
            return super().body(node)
        body = [statement for child in node.children_by_field_name("body") for statement in self.statements(child)]
        return body[:-1] if body and body[-1].type == "break_statement" else body

    def condition(self, node: Node) -> Node | None:
        condition = super().condition(node)
        return first_child(condition) if condition and node.type == "if_statement" else condition

    def skip_function(self, function: Node, body: Sequence[Node]) -> list[Mutation]:
        block = function.child_by_field_name("body")
        if block is None or block.type != "statement_block":
            return _other_value(body[0])
        # A constructor that skips `super` fails for that alone.
        start = body[0].end_byte if text(body[0]).startswith("super(") else body[0].start_byte
        return [Mutation("this function doing nothing", insert(start, ";return;"))]

    def skip_branch(self, branch: Node, body: Sequence[Node]) -> list[Mutation]:
        instead = "break;" if branch.type in self.loops else _THROW if branch.type == "catch_clause" else ";"
        return [Mutation("this block skipped", (Splice(body[0].start_byte, body[-1].end_byte, instead.encode()),))]

    def mutate_empty(self, branch: Node) -> list[Mutation]:
        block = branch.child_by_field_name("body")
        return (
            [Mutation(CRASH, insert(block.start_byte + 1, _THROW))] if block and branch.type == "catch_clause" else []
        )

    def mutate(self, node: Node, position: Position) -> list[Mutation] | None:
        parent = position.parent
        if parent.type == "for_statement" and node != parent.child_by_field_name("body"):
            return None
        if parent.type == "arrow_function" and node == parent.child_by_field_name("body"):
            return None if node.type == "statement_block" or node.type in self.functions else _other_value(node)
        if node.type in _FIELDS or node.type in _DECLARATIONS:
            holder = node if node.type in _FIELDS else first_child(node)
            value = holder.child_by_field_name("value") if holder else None
            return None if value is None else [] if self._is_definition(value) else _other_value(value)
        if node.type not in _SIMPLE or (node.type == "break_statement" and position.is_last):
            return None
        inner = first_child(node)
        if node.type == "return_statement" and position.is_last:
            return _other_value(inner) if inner else [Mutation(CRASH, replace(node, _THROW))]
        if inner and inner.type == "assignment_expression" and self._is_definition(inner.child_by_field_name("right")):
            return []
        return [Mutation(DROPPED, replace(node, ";"))]

    def _is_definition(self, value: Node | None) -> bool:
        return value is not None and (value.type in self.functions or value.type == "class")


def _is_require(value: Node | None) -> bool:
    while value and value.type == "member_expression":
        value = value.child_by_field_name("object")
    return value is not None and text(value.child_by_field_name("function")) == "require"


def _only_exports(expression: Node) -> bool:
    value = expression.child_by_field_name("right")
    if value is None or not _EXPORTS.fullmatch(text(expression.child_by_field_name("left"))):
        return False
    return all(part.type in _NAMES for part in (value.named_children if value.type == "object" else [value]))


def _other_value(value: Node) -> list[Mutation]:
    other = "1" if value.type in ("null", "undefined") else "undefined"
    return other_literal(value) or [Mutation(OTHER_VALUE, replace(value, other))]
