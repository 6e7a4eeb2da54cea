"""The names that a change brings, and the tests that fail to load on the base for want of them.

A test must not count as failing just because its file names something new. So what only names it is taken out.
"""

import posixpath
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from orchestrator.evidence import syntax
from orchestrator.evidence.outline import Case, Import, Outline, Piece, Reach, without
from orchestrator.evidence.output import is_same_file

_LOCAL = ("block", "statement_block", "parameters", "formal_parameters", "parameter_list")
_CALLABLE = re.compile(r"(function|class)_(definition|declaration|item)")
_ONLY_NAMES = (
    r"assert (callable\(X\)|X( is not None)?|hasattr\([\w.]+, .X.\))",
    r"self\.assert(IsNotNone|True)\((X|callable\(X\)|hasattr\([\w.]+, .X.\))\)",
    r"expect\(X\)\.(toBeDefined\(\)|toBeTruthy\(\)|toBeInstanceOf\(Function\)|toBeTypeOf\(.function.\))",
    r"expect\(typeof X\)\.to(Be|Equal)\(.function.\)",
    r"assert(\.ok)?\((X|typeof X ===? .function.)\)|assert\.(strictE|e)qual\(typeof X, .function.\)",
    r"((var |let )?_ = |void )X",
)


@dataclass
class NewNames:
    declared: set[str] = field(default_factory=set)
    """Outside any function, and so possibly imported."""
    callables: set[str] = field(default_factory=set)
    modules: set[str] = field(default_factory=set)

    def add(self, path: str, base: bytes | None, head: bytes, *, is_in_new_folder: bool) -> None:
        folder, name = posixpath.split(path)
        if base is None:
            self.modules.add(name.partition(".")[0])
        if is_in_new_folder:
            self.modules.add(posixpath.basename(folder))
        if language := syntax.language_of(path):
            (old, _), (new, callables) = _names(language, base or b""), _names(language, head)
            self.declared |= new - old
            self.callables |= callables - old

    def are_in(self, entry: Import) -> bool:
        words = entry.source_words
        return not (self.modules.isdisjoint(words) and self.declared.isdisjoint(words[-1:]))

    def without_mentions(self, path: str, source: bytes) -> bytes:
        """Takes out lines such as `assert callable(new_function)`, which check nothing that it does."""
        if not self.callables:
            return source
        name = rf"(\w+(\.|::))*({'|'.join(map(re.escape, sorted(self.callables)))})"
        pattern = rf"(?m)^(?P<indent>[ \t]*)({'|'.join(_ONLY_NAMES).replace('X', name)});?[ \t]*((#|//).*)?\r?$"
        return re.sub(pattern.encode(), rb"\g<indent>" + b"pass" * path.endswith(".py"), source)


def _names(language: syntax.Language, source: bytes) -> tuple[set[str], set[str]]:
    """Those outside function bodies; and of them, the functions and classes that are no class's members."""
    root = syntax.parse(language, source)
    outer = syntax.walk(root, lambda node: node.type not in _LOCAL)
    items = (node.child_by_field_name("declaration") or node.child_by_field_name("definition") or node
             for node in root.named_children)  # fmt: skip
    return (
        {syntax.text(node) for node in outer if node.type.endswith("identifier")},
        {syntax.text(node.child_by_field_name("name")) for node in items if _CALLABLE.fullmatch(node.type)},
    )


def used_words(outline: Outline, but: Collection[Piece] = ()) -> set[str]:
    own = (piece for body in outline.tests.values() for piece in (body.own, *body.context))
    pieces = (*own, *(piece for _, piece in outline.definitions), *outline.statements)
    return {word for piece in pieces if piece not in but for word in piece.words}


def without_imports(source: bytes, outline: Outline, imports: Collection[Import], more: Iterable[Piece] = ()) -> bytes:
    """Takes out these imports and pieces, and any import statement that is left with no name."""
    pieces = list(more)
    for entry in imports:
        siblings = [other for other in outline.imports if other.statement == entry.statement]
        kept = [other for other in siblings if other not in imports]
        pieces.append(entry.own if kept else entry.statement)
        if kept and entry is siblings[-1] and source[kept[-1].own.end - 1 :].startswith(b","):
            pieces.append(replace(kept[-1].own, start=kept[-1].own.end - 1))
    return without(source, pieces)


@dataclass(frozen=True)
class LoadFailure:
    """Why files of tests could not be imported or compiled with the base's code."""

    outlines: Mapping[str, Outline]
    helpers: Mapping[str, Sequence[Outline]]
    """For each file, the others whose definitions it may use."""
    names: NewNames
    added_imports: Collection[tuple[str, str]]
    """The file and source of each import that the base's tests lack."""
    errors: Collection[tuple[str, int]]
    """The places that the output blames."""
    output: str

    def stops(self, case: Case) -> bool:
        """Whether the test itself needs something that is missing, and is not just in the same file."""
        outline = self.outlines[case.file]
        if (body := outline.body_of(case)) is None:
            return False
        reach = Reach.of(body, outline, self.helpers[case.file])
        has_missing_star = any(entry.name == "*" and self._is_missing(case.file, entry) for entry in outline.imports)
        return (
            any(self._is_blamed(file, piece) for file, piece in reach.pieces)
            or any(self._is_missing(file, entry) for file, entry in reach.imports)
            or (has_missing_star and not reach.words.isdisjoint(self.names.declared))
        )

    def _is_blamed(self, file: str, piece: Piece) -> bool:
        return any(line in piece.lines and is_same_file(file, path) for path, line in self.errors)

    def _is_missing(self, file: str, entry: Import) -> bool:
        """An interpreter stops at the first missing name, so the others are judged by what the change declares."""
        is_named = entry.source_words and re.search(rf"[`'\":]{re.escape(entry.source_words[-1])}[`'\"]", self.output)
        is_new = (file, entry.source) in self.added_imports
        return is_new and (self.names.are_in(entry) or bool(is_named and self._is_blamed(file, entry.statement)))

    def trimmed(self, file: str, source: bytes) -> bytes:
        """The file without whatever is missing, and without all that depends on it."""
        outline = self.outlines[file]
        imports = [entry for entry in outline.imports if self._is_missing(file, entry)]
        missing = {entry.name for entry in imports}
        gone = {body.own for case, body in outline.tests.items() if self.stops(case)}
        gone |= {piece for piece in outline.statements if self._is_blamed(file, piece) or piece.words & missing}
        while more := [
            (name, piece)
            for name, piece in outline.definitions
            if piece not in gone and (self._is_blamed(file, piece) or piece.words & missing)
        ]:
            gone |= {piece for _, piece in more}
            missing |= {name for name, _ in more}
        if file.endswith(".go"):  # It refuses an import that nothing uses.
            idle = used_words(outline) - used_words(outline, but=gone)
            blamed = (entry for entry in outline.imports if self._is_blamed(file, entry.own))
            imports += [entry for entry in outline.imports if entry.name in idle]
            imports += [entry for entry in blamed if entry.name not in used_words(outline)]
        return without_imports(source, outline, imports, gone)
