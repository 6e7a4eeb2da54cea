"""Divides a file's changed code into parts that can each be mutated: functions, branches, statements and entries."""

from __future__ import annotations

from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import TYPE_CHECKING

from orchestrator.evidence import syntax
from orchestrator.evidence.lines.languages.rules import Position, Rules
from orchestrator.evidence.lines.mutation import Mutation, Splice
from orchestrator.evidence.lines.source import Source, is_token

if TYPE_CHECKING:
    from tree_sitter import Node


@dataclass(eq=False)
class Part:
    span: range
    """All the lines that its mutations put out of action."""
    mutations: Sequence[Mutation] = ()
    holds_others: bool = False
    """True for a function, a branch or a class. If it has no mutations, it is judged by the parts inside it."""
    is_block: bool = False
    depth: int = 0
    lines: set[int] = field(default_factory=set)
    """The changed lines that have code of its own, and not only that of a part inside it."""


@dataclass(frozen=True)
class _Visit:
    node: Node
    position: Position
    names: set[str]
    owner: Part | None
    following: Node | None = None


def parts(source: Source, changed: Set[int]) -> list[Part]:
    """Outer ones come first."""
    root, rules = source.root, source.rules
    if root is None or rules is None:
        return []
    found: list[Part] = []
    names: set[str] = set()
    pending = [_Visit(root, Position(root, None, is_last=False, names=names), names, None)]
    while pending:
        visit = pending.pop()
        node, owner = visit.node, visit.owner
        if part := _part(visit, source, rules, changed):
            part.depth = owner.depth + 1 if owner else 0
            found.append(owner := part)
        if not is_token(node):
            pending += reversed(list(_children(replace(visit, owner=owner), source, rules, changed)))
        elif owner and node.type not in "{}()[],;:" and node.type != "else":
            owner.lines.update(line for line in source.wanted_in(syntax.lines(node)) if line in changed)
        if node.type == "identifier":
            visit.names.add(syntax.text(node))
    return [part for part in found if part.lines]


def _children(visit: _Visit, source: Source, rules: Rules, changed: Set[int]) -> Iterator[_Visit]:
    node, position, names = visit.node, visit.position, visit.names
    function, is_last = position.function, position.is_last and node.type not in rules.loops
    if node.type in rules.functions:
        function, is_last = node, True
        if syntax.lines(node)[0] in changed:
            names = set()
        else:  # Its unchanged lines are not visited, so their names would be missed.
            names = {syntax.text(inner) for inner in syntax.walk(node) if inner.type == "identifier"}
    statements = rules.statements(node) if node.type in rules.sequences else []
    following = {child.id: after for child, after in pairwise(node.children)}
    for child in source.code_children(node):
        ends = is_last and (not statements or child == statements[-1] or child.type == "case_clause")
        yield _Visit(child, Position(node, function, ends, names), names, visit.owner, following.get(child.id))


def _part(visit: _Visit, source: Source, rules: Rules, changed: Set[int]) -> Part | None:
    node = visit.node
    if not node.is_named:
        return None
    lines = syntax.lines(node)
    if node.type in rules.functions or node.type in rules.branches:
        return replace(_block(node, source, rules, changed), holds_others=True)
    if (mutations := rules.mutate(node, visit.position)) is not None:
        # To drop a long statement says nothing of an edit in the middle of it.
        return Part(lines, mutations if lines[0] in changed else ())
    if node.type in rules.groups:
        unwrapped = rules.unwrap(node) if lines[0] in changed else []
        return Part(lines[:1], unwrapped) if unwrapped else Part(lines, holds_others=True)
    if rules.is_entry(node, visit.position.parent) and _begins_its_line(node, source):
        comma = visit.following if visit.following and visit.following.type == "," else node
        dropped = Mutation("this entry dropped", (Splice(node.start_byte, comma.end_byte, b""),))
        return Part(lines, [dropped] if lines[0] in changed else ())
    return None


def _block(node: Node, source: Source, rules: Rules, changed: Set[int]) -> Part:
    body, lines = rules.body(node), syntax.lines(node)
    span = range(lines.start, syntax.lines(body[-1]).stop) if body else lines
    code = [statement for statement in body if source.is_code(statement)]
    if lines[0] not in changed:
        return Part(span)
    if len(code) == 1 and syntax.lines(code[0])[0] in changed and _is_simple(code[0], rules):
        return Part(span)  # Mutating its only statement asks the same question.
    if not code:
        return Part(span, rules.mutate_empty(node), is_block=True)
    skip = rules.skip_function if node.type in rules.functions else rules.skip_branch
    return Part(span, skip(node, body), is_block=True)


def _is_simple(statement: Node, rules: Rules) -> bool:
    inner = statement.named_children[0] if statement.type == "expression_statement" else statement
    return inner.type not in rules.branches and inner.type not in rules.groups and inner.type != "break_statement"


def _begins_its_line(node: Node, source: Source) -> bool:
    start = source.offset(syntax.lines(node)[0])
    return node.start_byte - start < 200 and not source.content[start : node.start_byte].strip()
