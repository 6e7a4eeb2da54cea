"""Takes a change apart: the head's tests and their data, with the base's code."""

import posixpath
import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

from orchestrator.domain.changes import Edit
from orchestrator.evidence import doctests, named_tests, rust_sources, syntax
from orchestrator.evidence.file_kinds import Kind, KindOf
from orchestrator.evidence.find_tests import outline_of
from orchestrator.evidence.new_names import LoadFailure, NewNames, used_words, without_imports
from orchestrator.evidence.outline import Body, Case, Outline, Reach
from orchestrator.evidence.output import blamed_places

if TYPE_CHECKING:
    from tree_sitter import Node

Read = Callable[[Literal["base", "head"], str], bytes | None]
"""A regular file's contents, or None if there is none."""
Novelty = Literal["added", "edited", "affected"]
"""A test that has grown counts as `added`. One is `affected` if only a helper, a table or an import of it changed."""

_FORMATTED = re.compile(r"(?i)r?[ft]")
_DIRECTIVE = re.compile(r"^(#!|//\w|// \+build|/// <|#.*coding[:=])|@jsx|webpack|__PURE__")


@dataclass
class SplitChange:
    reverted: list[str] = field(default_factory=list)
    """The paths that go back to the base."""
    project_files: list[str] = field(default_factory=list)
    """These stay as the head has them, since the tests may need a new dependency."""
    code: list[str] = field(default_factory=list)
    sources: dict[str, bytes] = field(default_factory=dict)
    """The files of tests that were parsed, as they are to be run."""
    among_code: set[str] = field(default_factory=set)
    """Those of them that hold code too."""
    with_doctests: dict[str, bytes] = field(default_factory=dict)
    """What to use in place of the base's file, so that Python's new doctests are there. Few gates run those."""
    tests: dict[Case, Novelty] = field(default_factory=dict)
    named: list[Case] = field(default_factory=list)
    """Other tests, which the implementer has named. They are run too, but are not the change's."""
    has_other_tests: bool = False
    """Whether it adds test data, or what may be a test in a form that `tests` does not list."""
    has_helpers: bool = False
    """Whether it changes something that any test may depend on."""
    is_trimmed: bool = False
    """Whether lines that only name new code were taken out of the tests."""
    names: NewNames = field(default_factory=NewNames)
    added_imports: set[tuple[str, str]] = field(default_factory=set)
    conditional: set[Case] = field(default_factory=set)
    """The tests that a runner may well leave out."""

    def outlines(self, sources: dict[str, bytes]) -> dict[str, Outline]:
        found = (outline_of(path, source, among_code=path in self.among_code) for path, source in sources.items())
        return {outline.file: outline for outline in found if outline}

    def load_failure(self, sources: dict[str, bytes], output: str) -> LoadFailure:
        outlines = self.outlines(sources)
        helpers = {path: _helpers(path, outlines.values()) for path in outlines}
        return LoadFailure(outlines, helpers, self.names, self.added_imports, blamed_places(output), output)


def _helpers(path: str, outlines: Collection[Outline]) -> list[Outline]:
    def is_in_package(other: str) -> bool:
        return path.endswith(".go") and posixpath.dirname(other) == posixpath.dirname(path)

    return [other for other in outlines if other.file != path and (not other.tests or is_in_package(other.file))]


def split_change(edits: Sequence[Edit], read: Read, base_files: Collection[str], kind_of: KindOf) -> SplitChange:
    """A huge change is split by its paths alone, as one in an unknown language is."""
    if sum(len(edit.patch) for edit in edits if syntax.language_of(edit.path)) > syntax.MAX_PARSED_BYTES:
        read = _read_nothing
    split, folders = SplitChange(), {posixpath.dirname(path) for path in base_files}
    for edit in edits:
        kind = kind_of(edit.path)
        if edit.old_path and kind_of(edit.old_path) in ("code", "document"):
            split.reverted.append(edit.old_path)
        if kind == "project":
            split.project_files.append(edit.path)
        elif kind == "document":
            split.reverted.append(edit.path)
        elif kind == "code":
            _add_code(split, edit, read, is_in_new_folder=posixpath.dirname(edit.path) not in folders)
        elif edit.status != "deleted" and (edit.added or edit.binary or kind == "test_data"):
            _add_tests(split, edit, kind, read)
    for edit in edits:
        if edit.path.endswith(".rs") and edit.path in split.reverted and edit.status != "deleted":
            _add_rust_tests(split, edit, read, base_files)
        elif edit.path in split.reverted and edit.path.endswith((".py", ".rst", ".md", ".txt")):
            _add_doctests(split, edit, read)
    _trim(split)
    return split


def find_named(split: SplitChange, names: Sequence[str], read: Read) -> list[Case]:
    """It looks in the change's files of tests, and in any file that a name includes."""
    paths = {*split.sources, *filter(None, map(named_tests.file_in, names))} if names else ()
    outlines = (outline_of(path, _parsable(read, "head", path) or b"") for path in sorted(paths))
    cases = {case.result(): case for outline in outlines if outline for case in outline.tests}
    found = (cases[result] for name in names for result in named_tests.matching(name, list(cases)))
    return [case for case in dict.fromkeys(found) if case not in split.tests]


def _read_nothing(side: Literal["base", "head"], path: str) -> None:
    return None


def _parsable(read: Read, side: Literal["base", "head"], path: str) -> bytes | None:
    source = read(side, path) if syntax.language_of(path) else None
    return source if source is not None and len(source) <= syntax.MAX_PARSED_BYTES else None


def _add_code(split: SplitChange, edit: Edit, read: Read, *, is_in_new_folder: bool) -> None:
    split.reverted.append(edit.path)
    base, head = _parsable(read, "base", edit.path), _parsable(read, "head", edit.path)
    is_same_file = edit.status == "modified" and edit.content.startswith(edit.old_mode)
    if not (is_same_file and base and head and _program(edit.path, base) == _program(edit.path, head)):
        split.code.append(edit.path)
    if edit.status != "deleted":
        base = base if edit.status != "modified" else base or b""
        split.names.add(edit.path, base, head or b"", is_in_new_folder=is_in_new_folder)


def _program(path: str, source: bytes) -> object:
    """Equal for two sources that differ only in layout, docstrings, comments that no tool obeys, or Rust's tests."""
    language = syntax.language_of(path)
    assert language
    root = syntax.parse(language, rust_sources.without_tests(source) if language == "rust" else source)
    if root.has_error or b'import "C"' in source:  # With cgo, comments are code.
        return source

    def is_prose(node: "Node") -> bool:
        if language == "python" and node.type == "expression_statement":
            return all(child.type == "string" and not _FORMATTED.match(syntax.text(child)) for child in node.children)
        return "comment" in node.type and not _DIRECTIVE.search(syntax.text(node))

    def is_token(node: "Node") -> bool:
        return "string" in node.type or "comment" in node.type or not node.children or is_prose(node)

    nodes = (node for node in syntax.walk(root, lambda node: not is_token(node)) if not is_prose(node))
    return [
        (node.type, node.text if is_token(node) else sum(not is_prose(child) for child in node.children))
        for node in nodes
    ]


def _add_tests(split: SplitChange, edit: Edit, kind: Kind, read: Read) -> None:
    source = _parsable(read, "head", edit.path) if kind == "test" else None
    if source is None:
        split.has_other_tests |= bool(edit.added or edit.removed or edit.binary)
    else:
        split.sources[edit.path] = source
        _compare(split, edit.path, _parsable(read, "base", edit.old_path or edit.path) or b"", source)


def _compare(split: SplitChange, path: str, base: bytes, head: bytes) -> bool:
    """Notes what is new in a file of tests. Returns whether anything is."""
    old, new = (outline_of(path, source, among_code=path in split.among_code) for source in (base, head))
    assert old
    assert new
    known = {entry.source for entry in old.imports}
    split.added_imports |= {(path, entry.source) for entry in new.imports if entry.source not in known}
    old_texts, reached = _texts(old), set()
    by_title: dict[str, list[Body]] = {}
    for case, body in old.tests.items():
        by_title.setdefault(case.title, []).append(body)
    changed = _texts(new) - old_texts
    for case, body in new.tests.items():
        uses = Reach.of(body, new).texts
        if novelty := _novelty(body, by_title.get(case.title, []), uses_new=not uses.isdisjoint(changed)):
            split.tests[case] = novelty
            reached |= uses
            if _is_conditional(body):
                split.conditional.add(case)
    has_statements = any(piece.text in changed for piece in new.statements)
    has_definitions = any(piece.text in changed and piece.text not in reached for _, piece in new.definitions)
    is_helper = not new.tests and not posixpath.basename(path).startswith("test") and "conftest" in path
    split.has_other_tests |= has_statements and not is_helper
    is_shared = not new.tests or path.endswith(".go")
    split.has_helpers |= has_statements or (has_definitions and is_shared)
    return bool(changed)


def _texts(outline: Outline) -> set[str]:
    own = (piece for body in outline.tests.values() for piece in (body.own, *body.context))
    pieces = (*own, *(piece for _, piece in outline.definitions), *outline.statements)
    return {piece.text for piece in pieces} | {entry.source for entry in outline.imports}


def _novelty(body: Body, earlier: Sequence[Body], *, uses_new: bool) -> Novelty | None:
    if any(old.own.text == body.own.text for old in earlier):
        return "affected" if uses_new else None
    if any(set(body.own.code) < set(old.own.code) for old in earlier):
        return None  # It has only lost lines.
    return "edited" if any(len(body.own.code) <= len(old.own.code) for old in earlier) else "added"


def _is_conditional(body: Body) -> bool:
    words = {word.lower() for piece in (body.own, *body.context) for word in piece.words}
    is_marked = "mark" in words and "parametrize" not in words
    return is_marked or any("skip" in word or word in ("xfail", "ignore", "todo", "xit", "runif") for word in words)


def _add_rust_tests(split: SplitChange, edit: Edit, read: Read, base_files: Collection[str]) -> None:
    path, root = edit.path, rust_sources.crate_root(edit.path, base_files)
    old, head = _parsable(read, "base", edit.old_path or path) or b"", _parsable(read, "head", path) or b""

    def append(target: str | None, text: bytes) -> None:
        if target:
            split.among_code.add(target)
            split.sources[target] = (split.sources.get(target) or read("base", target) or b"") + text

    split.among_code.add(path)
    if _compare(split, path, old, head):
        base = split.sources.get(path) or _parsable(read, "base", path)
        split.sources[path] = rust_sources.with_tests_of(head, base or b"")
        if base is None:
            append(root, rust_sources.declaration(path, root or path, len(split.sources)))
    known = {doctest.lines for doctest in rust_sources.doctests(old)}
    for doctest in rust_sources.doctests(head):
        if doctest.lines not in known:
            append(root, doctest.holder(len(split.tests)))
            split.tests[doctest.case(path, len(split.tests))] = "added"


def _add_doctests(split: SplitChange, edit: Edit, read: Read) -> None:
    head = read("head", edit.path) or b""
    if b">>>" not in head or len(head) > syntax.MAX_PARSED_BYTES:
        return
    old = read("base", edit.path) or b""
    if edit.path.endswith(".py"):
        source = None if edit.old_path else doctests.with_doctests_of(head, old)
    else:
        is_new = doctests.has_new_example(old.decode(errors="replace"), head.decode(errors="replace"))
        source = head if is_new and edit.path not in split.code else None
    if source:
        split.with_doctests[edit.path] = source
        split.has_helpers = True


def _trim(split: SplitChange) -> None:
    """Takes out what only names new code. Compilers say exactly what is missing, so their imports wait for that."""
    whole = split.sources
    sources = {path: split.names.without_mentions(path, source) for path, source in whole.items()}
    outlines = split.outlines(sources)
    used = {path: used_words(outline) for path, outline in outlines.items()}
    for path, outline in outlines.items():
        wanted = used[path] if outline.tests else set().union(*used.values())  # A helper may pass a name on.
        added = (entry for entry in outline.imports if (path, entry.source) in split.added_imports)
        idle = [entry for entry in added if entry.name not in (*wanted, "*") and split.names.are_in(entry)]
        if idle and not path.endswith((".go", ".rs")):
            sources[path] = without_imports(sources[path], outline, idle)
    split.sources, split.is_trimmed = sources, sources != whole
