"""Rust. Code is put under `if false` and never taken out, so that types are inferred as before and names stay used."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from orchestrator.evidence.lines.languages.rules import (
    CRASH,
    DROPPED,
    OTHER_VALUE,
    Position,
    Rules,
    first_child,
    kinds,
    other_literal,
)
from orchestrator.evidence.lines.mutation import Mutation, insert, wrap
from orchestrator.evidence.syntax import text

if TYPE_CHECKING:
    from tree_sitter import Node

_TEST = re.compile(r"#\[(cfg\((all\()?test\b|(\w+::)*(rs)?test(_case)?\b|bench\b)")
_ONLY_FOR_TOOLS = re.compile(
    r"#!?\[(cfg_attr\(\w+, *)?(allow|expect|warn|deny|forbid|doc|inline|cold|must_use|deprecated|derive|non_exhaustive"
    r"|track_caller|rustfmt)\b"
)
_LOG = re.compile(r"((log|tracing)::)?(trace|debug|info|warn|error|log|dbg)")
_EMPTY = re.compile(r"None|\(\)|Ok\(\(\)\)|vec!\[\]|[\w:<>, ]+::(new\(\)|default\(\)|with_capacity\(.*\))")
_COMPOUND = kinds("if_expression match_expression for_expression while_expression loop_expression block unsafe_block")
_ZERO = "Default::default()"


class Rust(Rules):
    functions = kinds("function_item closure_expression")
    loops = kinds("for_expression while_expression loop_expression")
    branches = loops | kinds("if_expression match_arm")
    groups = kinds("impl_item trait_item mod_item match_expression struct_item enum_item macro_definition")
    sequences = kinds("block")
    namespaces = kinds("source_file impl_item trait_item mod_item declaration_list")
    collections = kinds("array_expression")
    not_code = kinds(
        "line_comment block_comment use_declaration extern_crate_declaration type_item associated_type"
        " function_signature_item visibility_modifier field_declaration where_clause empty_statement"
    )
    harmless = "\nconst  _: () = { if false { } };\n"

    def is_code(self, node: Node) -> bool:
        match node.type:
            case "attribute_item" | "inner_attribute_item":
                return not _ONLY_FOR_TOOLS.match(text(node))
            case "mod_item":
                return node.child_by_field_name("body") is not None
            case "struct_item" | "enum_item":
                return b"#[" in (node.text or b"")  # An attribute may change how a field is encoded.
            case "macro_invocation":
                return not _LOG.fullmatch(text(node.child_by_field_name("macro")))
            case "expression_statement":
                return self.is_code(node.named_children[0])
        return super().is_code(node)

    def test_nodes(self, children: Sequence[Node]) -> Iterator[Node]:
        item: list[Node] = []
        for child in children:
            item.append(child)
            if child.type != "attribute_item" and not child.is_extra:
                if any(_TEST.match(text(attribute)) for attribute in item[:-1]):
                    yield from item
                item = []

    def body(self, node: Node) -> list[Node]:
        value = node.child_by_field_name("value") if node.type == "match_arm" else None
        return self.statements(value) if value else super().body(node)

    def condition(self, node: Node) -> Node | None:
        condition = super().condition(node)
        return None if condition is None or condition.type in ("let_condition", "let_chain") else condition

    def skip_function(self, function: Node, body: Sequence[Node]) -> list[Mutation]:
        early = wrap(f"{{ if true {{ return {_zero_result(function)}; }} ", body[0], " }", body[-1])
        return [Mutation("this function doing nothing", early), _crash(body[0], body[-1])]

    def skip_branch(self, branch: Node, body: Sequence[Node]) -> list[Mutation]:
        instead = "break" if branch.type in self.loops else _ZERO
        skipped = wrap("if false { ", body[0], f" }} else {{ {instead} }}", body[-1])
        return [Mutation("this block skipped", skipped), _crash(body[0], body[-1])]

    def mutate(self, node: Node, position: Position) -> list[Mutation] | None:
        parent = position.parent
        if node.type in ("const_item", "static_item", "let_declaration"):
            value = node.child_by_field_name("value")
            if value is None or node.type != "let_declaration":
                return other_literal(value) if value else None
            if text(node.child_by_field_name("pattern")) == "_":
                return _drop(node)
            return [] if value.type in _COMPOUND or value.type in self.functions else _other_value(value)
        if parent.type == "match_arm" and node == parent.child_by_field_name("value"):
            expression = node
        elif parent.type == "block" and not node.type.endswith(("_item", "_definition", "label")):
            expression = node.named_children[0] if node.type == "expression_statement" else node
        else:
            return None
        if expression.type in _COMPOUND:
            return None
        if expression.type == "return_expression" and (value := first_child(expression)):
            changed = _other_value(value, _zero_result(position.function))
            return changed if position.is_last else _drop(expression)[:1] + changed
        if expression != node:
            return _drop(node)
        return _other_value(node, _zero_result(position.function) if position.is_last else _ZERO)


def _zero_result(function: Node | None) -> str:
    """`Result` has no default."""
    kind = text(function.child_by_field_name("return_type") if function else None)
    return f"Ok({_ZERO})" if re.match(r"(\w+::)*Result\b", kind) else _ZERO


def _drop(statement: Node) -> list[Mutation]:
    crash = Mutation(CRASH, insert(statement.start_byte, "if true { panic!() } "), pins=False)
    return [Mutation(DROPPED, wrap("if false { ", statement, " }")), crash]


def _other_value(value: Node, zero: str = _ZERO) -> list[Mutation]:
    if _EMPTY.fullmatch(text(value)):
        return [_crash(value, pins=True)]
    if literal := other_literal(value):
        return [*literal, _crash(value)]
    if text(value.child_by_field_name("function")) in ("Ok", "Err"):
        zero = f"Ok({_ZERO})"
    return [Mutation(OTHER_VALUE, wrap("if false { ", value, f" }} else {{ {zero} }}")), _crash(value)]


def _crash(first: Node, last: Node | None = None, *, pins: bool = False) -> Mutation:
    return Mutation(CRASH, wrap("{ if true { panic!() } ", first, " }", last), pins)
