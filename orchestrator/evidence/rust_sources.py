"""Rust keeps tests in the same file as the code, and in its doc comments. This moves them onto the base's code."""

import posixpath
import re
from collections.abc import Container, Iterator
from dataclasses import dataclass

from orchestrator.evidence import syntax
from orchestrator.evidence.find_tests import rust_test_items
from orchestrator.evidence.outline import Case, Piece, without

_DOC_LINE = re.compile(r"\s*//[/!] ?(.*)")
_FENCE = re.compile(r"\s*(?:```+|~~~+)(.*)")
_RUNS = re.compile(r"((rust|should_panic|no_run|compile_fail|edition\d+|E\d+)\b[ ,]*)*")
_ITEM = re.compile(r"\b(?:fn|struct|enum|trait|type|mod|static|const(?! fn)|macro_rules!) +(\w+)")


def _test_items(source: bytes) -> list[Piece]:
    return [Piece.of(*item) for item in rust_test_items(syntax.parse("rust", source))]


def without_tests(source: bytes) -> bytes:
    return without(source, _test_items(source))


def with_tests_of(head: bytes, base: bytes) -> bytes:
    """The base's file, with the head's tests in place of its own."""
    tests = (b"\n#[allow(unused)] " + head[piece.start : piece.end] for piece in _test_items(head))
    return b"".join((without_tests(base), *tests, b"\n"))


def crate_root(path: str, files: Container[str]) -> str | None:
    """The first file of the crate that a file is in."""
    while path := posixpath.dirname(path):
        if root := next((r for r in (f"{path}/lib.rs", f"{path}/main.rs") if r in files), None):
            return root
    return None


def declaration(path: str, root: str, number: int) -> bytes:
    """For the crate's root: brings in the tests of a module that the base does not have."""
    relative = posixpath.relpath(path, posixpath.dirname(root))
    return f'\n#[cfg(test)] #[path = "{relative}"] mod agent_flow_module_{number};\n'.encode()


@dataclass(frozen=True)
class Doctest:
    item: str
    line: int
    lines: tuple[str, ...]

    def case(self, path: str, number: int) -> Case:
        """It goes by its place on the head, and by the name of its `holder` on the base."""
        pattern = rf"AgentFlowDoctest{number}_ .*|.*\(line {self.line}\)"
        return Case(path, (), f"{self.item} (line {self.line})".strip(), pattern, self.line)

    def holder(self, number: int) -> bytes:
        """An item for the crate's root with this as its documentation, since the base may lack its own item."""
        comment = "".join(f"/// {line}\n" for line in self.lines)
        return f"\n{comment}#[cfg(doctest)] #[allow(warnings)] pub struct AgentFlowDoctest{number}_;\n".encode()


def doctests(source: bytes) -> Iterator[Doctest]:
    lines, start = source.decode(errors="replace").split("\n"), None
    comments = [match[1] if (match := _DOC_LINE.match(line)) else None for line in lines]
    for index, comment in enumerate(comments):
        if comment is None:
            start = None
        elif _FENCE.match(comment) and start is None:
            start = index
        elif _FENCE.match(comment) and start is not None:
            block = tuple(line or "" for line in comments[start : index + 1])
            if _RUNS.fullmatch(block[0].strip("`~ \r")):
                following = (line for line, doc in zip(lines[index:], comments[index:], strict=True) if doc is None)
                item = _ITEM.search(next((line for line in following if not line.lstrip().startswith("#")), ""))
                yield Doctest(item[1] if item else "", start + 1, block)
            start = None
