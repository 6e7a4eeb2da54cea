"""Go. It refuses an unused name or import, so code is put under `if false` and never taken out."""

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
from orchestrator.evidence.lines.mutation import Mutation, Splice, insert, wrap
from orchestrator.evidence.syntax import text

if TYPE_CHECKING:
    from tree_sitter import Node

_SIMPLE = kinds(
    "expression_statement assignment_statement inc_statement dec_statement send_statement go_statement"
    " defer_statement break_statement continue_statement goto_statement return_statement"
)
_EMPTY = re.compile(r"nil|make\(.*|[^{]*\{\}")


class Go(Rules):
    functions = kinds("function_declaration method_declaration func_literal")
    loops = kinds("for_statement")
    branches = loops | kinds("if_statement expression_case type_case communication_case default_case")
    groups = kinds("expression_switch_statement type_switch_statement select_statement type_declaration")
    sequences = kinds("statement_list")
    namespaces = kinds("source_file")
    collections = kinds("literal_value")
    not_code = kinds("comment package_clause import_declaration")
    harmless = "\nfunc  _() { if false { _ = 0 } }\n"

    def is_code(self, node: Node) -> bool:
        match node.type:
            case "expression_statement":
                return not is_log_call(first_child(node))
            case "type_declaration":
                return b"`" in (node.text or b"")  # A field's tag changes how it is encoded.
            case "field_declaration":
                return node.child_by_field_name("tag") is not None
            case "var_declaration":
                return b"=" in (node.text or b"") and not text(node).startswith("var _ ")
        return super().is_code(node)

    def body(self, node: Node) -> list[Node]:
        block = node.child_by_field_name("consequence") or node.child_by_field_name("body") or node
        return next((self.statements(child) for child in block.children if child.type == "statement_list"), [])

    def skip_function(self, function: Node, body: Sequence[Node]) -> list[Mutation]:
        return [Mutation("this function doing nothing", insert(body[0].start_byte, _early_return(function)))]

    def skip_branch(self, branch: Node, body: Sequence[Node]) -> list[Mutation]:
        if branch.type in self.loops:
            return [Mutation("this block skipped", insert(body[0].start_byte, "if true { break }; ")), _crash(body[0])]
        return [Mutation("this block skipped", wrap("if false { ", body[0], " }", body[-1])), _crash(body[0])]

    def mutate_empty(self, branch: Node) -> list[Mutation]:
        colons = [child for child in branch.children if child.type == ":"]
        return [Mutation(CRASH, insert(colon.end_byte, ' panic("mutant");')) for colon in colons]

    def mutate(self, node: Node, position: Position) -> list[Mutation] | None:
        if node.type in ("const_spec", "var_spec") and position.function is None:
            return _mutate_global(node)
        if position.parent.type != "statement_list":
            return None
        if node.type in ("short_var_declaration", "var_declaration", "const_declaration"):
            return _mutate_declaration(node)
        if node.type not in _SIMPLE or (node.type == "break_statement" and position.is_last):
            return None
        dropped = [Mutation(DROPPED, wrap("if false { ", node, " }"))]
        if node.type != "return_statement" or position.function is None:
            return [*dropped, _crash(node)]
        results = first_child(node)
        values = [value for value in results.named_children if not _EMPTY.fullmatch(text(value))] if results else []
        literals = [other_literal(value) for value in values]
        zeroes = [Mutation(OTHER_VALUE, insert(node.start_byte, _early_return(position.function)))]
        changed = (literals[-1] if all(literals) else zeroes) if values else []
        return [*([] if position.is_last else dropped), *changed, _crash(node, pins=not changed)]


def _mutate_declaration(node: Node) -> list[Mutation]:
    if node.type == "short_var_declaration":
        left, value = node.child_by_field_name("left"), node.child_by_field_name("right")
        targets = left.named_children if left else []
    else:
        spec = first_child(node) or node
        targets, value = spec.children_by_field_name("name"), spec.child_by_field_name("value")
    names = [name for target in targets if (name := text(target)) not in ("_", "err", ",")]
    if value is None or not names or _EMPTY.fullmatch(text(value)):
        return [_crash(node, pins=True)]
    if literal := other_literal(value.named_children[0]):
        return [*literal, _crash(node)]
    return [Mutation(OTHER_VALUE, _import_reflect(node) + insert(node.end_byte, _zeroing(names))), _crash(node)]


def _mutate_global(spec: Node) -> list[Mutation]:
    value = spec.child_by_field_name("value")
    if value is None or _EMPTY.fullmatch(text(value)):
        return []
    if (literal := other_literal(value.named_children[0])) or spec.type == "const_spec":
        return literal
    init = f"\nfunc init() {{ _ = 0{_zeroing([text(spec.child_by_field_name('name'))])} }}\n"
    return [Mutation(OTHER_VALUE, _import_reflect(spec) + insert(_root(spec).end_byte, init))]


def _zeroing(names: Sequence[str]) -> str:
    """The variables' types may not be written anywhere, so only reflection can make their zeroes."""
    zero = "; {{ v_ := reflect_.ValueOf(&{}).Elem(); v_.Set(reflect_.Zero(v_.Type())) }}"
    return "".join(map(zero.format, names))


def _import_reflect(node: Node) -> tuple[Splice, ...]:
    package = first_child(_root(node)) or node
    return insert(package.end_byte, '; import reflect_ "reflect"')


def _root(node: Node) -> Node:
    while node.parent:
        node = node.parent
    return node


def _early_return(function: Node) -> str:
    result = function.child_by_field_name("result")
    types = [result] if result else []
    if result and result.type == "parameter_list":
        types = [
            kind
            for field in result.named_children
            if (kind := field.child_by_field_name("type"))
            for _ in field.children_by_field_name("name") or [field]
        ]
    return f"if true {{ return {', '.join(f'*new({text(kind)})' for kind in types)} }}; "


def _crash(statement: Node, *, pins: bool = False) -> Mutation:
    return Mutation(CRASH, insert(statement.start_byte, 'if true { panic("mutant") }; '), pins)
