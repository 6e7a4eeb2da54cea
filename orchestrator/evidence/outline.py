"""What a file of tests is made of, and which parts of it each test depends on."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import TYPE_CHECKING

from orchestrator.domain.evidence import NewTestResult, TestOutcome
from orchestrator.evidence import syntax

if TYPE_CHECKING:
    from tree_sitter import Node


@dataclass(frozen=True)
class Piece:
    """Some neighbouring syntax nodes, such as a function with its attributes."""

    start: int
    end: int
    lines: range
    words: frozenset[str]
    """Its identifiers."""
    code: tuple[str, ...]
    """Its lines, without comments, layout or the choice of quotes."""
    filler: bytes = b""
    """What keeps the file well formed if the piece is taken out."""

    @classmethod
    def of(cls, *nodes: Node, but: Collection[Node] = (), filler: bytes = b"") -> Piece:
        left_out = set(but)

        def is_code(node: Node) -> bool:
            return node not in left_out and "comment" not in node.type

        def is_token(node: Node) -> bool:
            return "string" in node.type or not node.children

        inner = [node for root in nodes for node in syntax.walk(root, is_code) if is_code(node)]
        outer = (node for root in nodes for node in syntax.walk(root, lambda n: is_code(n) and not is_token(n)))
        tokens = (node for node in outer if is_code(node) and is_token(node) and node.type not in (",", ";"))
        by_line = groupby(tokens, lambda node: syntax.lines(node)[0])
        return cls(
            nodes[0].start_byte,
            nodes[-1].end_byte,
            range(syntax.lines(nodes[0]).start, syntax.lines(nodes[-1]).stop),
            frozenset(syntax.text(node) for node in inner if node.type.endswith("identifier")),
            tuple(" ".join(map(syntax.text, line)).replace("'", '"') for _, line in by_line),
            filler,
        )

    @property
    def text(self) -> str:
        return " ".join(self.code)


@dataclass(frozen=True)
class Case:
    """One test, as its source declares it."""

    file: str
    suites: tuple[str, ...]
    """The classes, modules or `describe` blocks around it."""
    name: str
    pattern: str | None = None
    """Matches the names that a runner reports, if they are made when it runs or are not the declared one."""
    line: int = 0

    @property
    def title(self) -> str:
        return " > ".join((*self.suites, self.name))

    def result(self, before: TestOutcome | None = None, after: TestOutcome | None = None) -> NewTestResult:
        return NewTestResult(name=self.title, file=self.file or None, before=before, after=after)

    def is_called(self, name: str) -> bool:
        return name == self.name if self.pattern is None else bool(re.fullmatch(self.pattern, name, re.DOTALL))


@dataclass(frozen=True)
class Body:
    own: Piece
    context: tuple[Piece, ...] = ()
    """What runs with it though it names none of it, such as its class's `setUp`."""


@dataclass(frozen=True)
class Import:
    """One name that an import statement binds. It is `*` for all names, and empty for none."""

    name: str
    source: str
    """The module and the name in it, as they are written."""
    own: Piece
    statement: Piece

    @property
    def source_words(self) -> list[str]:
        return re.findall(r"[\w$-]+", self.source)


@dataclass
class Outline:
    file: str
    tests: dict[Case, Body] = field(default_factory=dict)
    definitions: list[tuple[str, Piece]] = field(default_factory=list)
    imports: list[Import] = field(default_factory=list)
    statements: list[Piece] = field(default_factory=list)
    """Those that are none of the above. Any of them may be a test in a form that is not known here."""

    def body_of(self, case: Case) -> Body | None:
        """That of the test of the same name, wherever in the file it is."""
        return next((body for known, body in self.tests.items() if known.title == case.title), None)


@dataclass(frozen=True)
class Reach:
    """A test and all that it uses, directly or through helpers."""

    pieces: tuple[tuple[str, Piece], ...]
    """Each with its file."""
    imports: tuple[tuple[str, Import], ...]
    words: frozenset[str]

    @classmethod
    def of(cls, body: Body, outline: Outline, helpers: Sequence[Outline] = ()) -> Reach:
        """It goes by names alone, so it may include too much."""
        pieces = [(outline.file, piece) for piece in (body.own, *body.context)]
        words = _words(piece for _, piece in pieces)
        rest = [(known.file, name, piece) for known in (outline, *helpers) for name, piece in known.definitions]
        while used := [(file, piece) for file, name, piece in rest if name in words]:
            rest = [entry for entry in rest if entry[1] not in words]
            pieces += used
            words |= _words(piece for _, piece in used)
        imports = [(o.file, entry) for o in (outline, *helpers) for entry in o.imports if entry.name in words]
        return cls(tuple(pieces), tuple(imports), words)

    @property
    def texts(self) -> set[str]:
        return {piece.text for _, piece in self.pieces} | {entry.source for _, entry in self.imports}


def _words(pieces: Iterable[Piece]) -> frozenset[str]:
    return frozenset().union(*(piece.words for piece in pieces))


def without(source: bytes, pieces: Iterable[Piece]) -> bytes:
    """The source with these pieces taken out. Every other line keeps its number."""
    parts, position = [], 0
    for piece in sorted(pieces, key=lambda piece: (piece.start, -piece.end)):
        if piece.end > position:
            start = max(piece.start, position)
            parts += [source[position:start], piece.filler, b"\n" * source.count(b"\n", start, piece.end)]
            position = piece.end
    return b"".join((*parts, source[position:]))
