"""Mutations within a changed condition: a part of it left out, a boundary moved, its outcome forced."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping
from typing import TYPE_CHECKING

from orchestrator.evidence import syntax
from orchestrator.evidence.lines.hunks import FileChange
from orchestrator.evidence.lines.languages.rules import Rules, first_child
from orchestrator.evidence.lines.mutation import Mutation, replace
from orchestrator.evidence.lines.source import Source
from orchestrator.evidence.syntax import text

if TYPE_CHECKING:
    from tree_sitter import Node

_BOUNDARIES = {"<": "<=", "<=": "<", ">": ">=", ">=": ">"}
_BINARY = ("binary_expression", "boolean_operator", "comparison_operator")
_CHOICES = ("if_statement", "elif_clause", "if_expression", "if_clause", "conditional_expression", "ternary_expression")
_FALLBACK = re.compile(r"""b?(""|'')|0|\[\]|\{\}|\(\)|None|null|undefined|[Ff]alse""")
"""As in `name or ""`, which is as good as never true already."""
_LONGEST = 300


def condition_mutations(file: FileChange) -> Iterator[tuple[int, Mutation]]:
    """Each with its line. What the same hunk had as often before, in the same function, is not the change's doing."""
    new = list(_placed(file.after, {line: hunk.new.start for hunk in file.hunks for line in hunk.new}))
    old = _placed(file.before, {line: hunk.new.start for hunk in file.hunks for line in hunk.old})
    gained = Counter(identity for _, identity, _ in new) - Counter(identity for _, identity, _ in old)
    changed = {line for hunk in file.hunks for line in hunk.lines}
    return ((line, mutation) for line, identity, mutation in new if line in changed and identity in gained)


def _placed(source: Source, hunk_of: Mapping[int, int]) -> Iterator[tuple[int, Hashable, Mutation]]:
    for node, mutation in _mutations(source):
        if (line := syntax.lines(node)[0]) in hunk_of:
            written = source.content[node.start_byte : min(node.end_byte, node.start_byte + _LONGEST)]
            function = [scope.name for scope in source.scopes_on(range(line, line + 1))]
            yield line, (hunk_of[line], *function, mutation.what, b"".join(written.split())), mutation


def _mutations(source: Source) -> Iterator[tuple[Node, Mutation]]:
    rules, pending = source.rules, [source.root] if source.root else []
    clamps: set[int] = set()
    while pending and rules:
        node = pending.pop()
        pending += reversed(source.code_children(node))
        if node.type in _CHOICES and (condition := rules.condition(node)):
            yield from _forced(node, condition, rules)
            if _is_clamp(node, condition, rules):
                clamps.add(condition.id)
        elif node.type in _BINARY:
            yield from _operands(node, rules)
            yield from () if node.id in clamps else _boundaries(node)


def _forced(choice: Node, condition: Node, rules: Rules) -> Iterator[tuple[Node, Mutation]]:
    """With no `else`, to skip the block is the same as to make its condition false, and that is tried anyway."""
    is_expression = choice.type in ("conditional_expression", "ternary_expression")
    if is_expression or choice.child_by_field_name("alternative"):
        yield condition, Mutation("this condition never true", rules.force(condition, False))
    if not _is_logical(condition, rules):
        yield condition, Mutation("this condition always true", rules.force(condition, True))


def _operands(node: Node, rules: Rules) -> Iterator[tuple[Node, Mutation]]:
    if _is_logical(node, rules):
        is_and = text(node.child_by_field_name("operator")) == rules.and_
        for operand in (node.child_by_field_name("left"), node.child_by_field_name("right")):
            if operand and not _is_logical(operand, rules) and not _FALLBACK.fullmatch(_brief(operand)):
                what = f"`{_brief(operand)}` {'always' if is_and else 'never'} true"
                yield operand, Mutation(what, rules.force(operand, is_and))


def _boundaries(node: Node) -> Iterator[tuple[Node, Mutation]]:
    for operator in node.children:
        if moved := _BOUNDARIES.get(operator.type):
            yield node, Mutation(f"`{operator.type}` changed to `{moved}`", replace(operator, moved))


def _is_logical(node: Node, rules: Rules) -> bool:
    while node.type == "parenthesized_expression" and (inner := first_child(node)):
        node = inner
    return node.type in _BINARY and text(node.child_by_field_name("operator")) in (rules.and_, rules.or_)


def _is_clamp(choice: Node, condition: Node, rules: Rules) -> bool:
    """As in `if x > most: x = most`, where `>=` does the same and so no test could notice it."""
    if condition.type not in _BINARY or condition.end_byte - condition.start_byte > _LONGEST:
        return False
    result = (rules.body(choice) or choice.named_children)[0]
    value = _brief(result).removeprefix("return ").rpartition("=")[2].strip(" ;-")
    return value in map(text, condition.named_children)


def _brief(node: Node) -> str:
    written = " ".join(text(node).split()) if node.end_byte - node.start_byte <= _LONGEST else "…"
    return written if len(written) <= 60 else f"{written[:59]}…"
