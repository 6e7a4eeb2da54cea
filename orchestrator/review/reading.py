"""What a reviewer has really seen, judged by its tool calls and not by what it says.

A command or a search counts for a file only if it printed a line of that file. So no list of programs that read files
is needed, and `ls`, `wc` or `cat missing || true` count for nothing.
"""

import fnmatch
import posixpath
import re
import shlex
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from orchestrator.review.citations import ReadVersions

_WORD = re.compile(r"""[^\s'"`;|&<>(),:=]+""")
_GIT = re.compile(r"\bgit\b")
_END_OF_PREFIX = re.compile(r"[:\t→]|^[+-]")
"""Tools put a path, a line's number or a diff's sign before a line."""
_COMPARED_CHARACTERS = 200
"""Tools cut long lines short."""
_MAX_OTHER_FILES = 20


@dataclass(frozen=True)
class FileRead:
    """A successful call of a CLI's tool for reading one file."""

    path: str
    output: str | None = None
    """None if the CLI does not report it."""
    lines: tuple[int, int] | None = None
    """The first and the last, if it reports neither the output nor all of the file."""


@dataclass(frozen=True)
class Search:
    """A successful call of a CLI's tool for searching in files."""

    path: str
    output: str | None = None
    """None if the CLI does not report it."""


@dataclass(frozen=True)
class Command:
    """A shell command that succeeded."""

    script: str
    output: str


ToolUse = FileRead | Search | Command


@dataclass(frozen=True)
class Seen:
    files: frozenset[str]
    """The files to cover whose text or diff it was shown."""
    opened_checkout: bool


@dataclass(frozen=True)
class Material:
    """What one reviewer had to read."""

    root: str
    """The checkout's path, as the reviewer sees it."""
    tree: Collection[str]
    versions: ReadVersions
    patches: Mapping[str, bytes]
    """The diff of each file that it must cover."""
    packet: Mapping[str, str | bytes]
    """The packet's files, by the paths at which the reviewer sees them."""
    is_in_prompt: bool

    def seen_by(self, uses: Iterable[ToolUse]) -> Seen:
        files, opened = set(self.patches if self.is_in_prompt else ()), not self.tree
        for use in uses:
            shown = _shown_lines(self._output(use))
            diffs = {self._by_header[line] for line in shown & self._by_header.keys()}
            named = self._named(use)
            unseen = (named & self.patches.keys()) - files
            others = [] if opened else islice(sorted(named - unseen), _MAX_OTHER_FILES)
            found = {path for path in (*unseen, *others) if isinstance(use, FileRead) or self._is_shown(path, shown)}
            files |= diffs | found
            opened = opened or bool(found) or self._opens_checkout_otherwise(use, bool(diffs))
        return Seen(frozenset(files & self.patches.keys()), opened)

    def _opens_checkout_otherwise(self, use: ToolUse, shows_a_diff: bool) -> bool:
        """By a diff that git made, or by a search whose results we are not told."""
        if isinstance(use, Command):
            return shows_a_diff and bool(_GIT.search(use.script))
        return isinstance(use, Search) and use.output is None and self._relative(use.path) is not None

    def _output(self, use: ToolUse) -> str:
        if use.output is not None or not isinstance(use, FileRead):
            return use.output or ""
        content = self.packet.get(self._absolute(use.path), "")
        lines = (content if isinstance(content, str) else content.decode(errors="replace")).split("\n")
        return "\n".join(lines[use.lines[0] - 1 : use.lines[1]] if use.lines else lines)

    def _named(self, use: ToolUse) -> set[str]:
        """The files of the checkout that a call may have been about."""
        if isinstance(use, FileRead):
            return {path for path in [self._relative(use.path)] if path and path in self.tree}
        if isinstance(use, Search) and self._relative(use.path) is None:
            return set()
        words = {use.path} if isinstance(use, Search) else set(_words(use.script))
        patterns = [self._relative(word) or "" for word in words if "*" in word]
        words.update(line.partition(":")[0] for line in (use.output or "").split("\n") if ":" in line)
        matched = (path for pattern in patterns for path in fnmatch.filter(self.tree, pattern))
        return {*matched, *(path for word in words for path in self._files_called(word))}

    def _files_called(self, word: str) -> list[str]:
        """A command may have run in any folder, so a path that is not from the root stands for those that end in it."""
        path = self._relative(word)
        if path is None or path in self.tree:
            return [path] if path else []
        return [file for file in self._by_name.get(posixpath.basename(path), ()) if file.endswith(f"/{path}")]

    def _is_shown(self, path: str, shown: Collection[str]) -> bool:
        lines = (_compared(line) for text in self.versions(path) for line in text.split("\n"))
        return any(line in shown and re.search(r"\w", line) for line in lines)

    def _absolute(self, path: str) -> str:
        return posixpath.normpath(posixpath.join(self.root, path))

    def _relative(self, path: str) -> str | None:
        """None for a path outside the checkout."""
        relative = posixpath.relpath(self._absolute(path), self.root)
        return None if relative.partition("/")[0] == ".." else relative

    @cached_property
    def _by_header(self) -> dict[str, str]:
        headers = {path: patch.partition(b"\n")[0].decode(errors="replace") for path, patch in self.patches.items()}
        return {header.strip(): path for path, header in headers.items() if header}

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        files = defaultdict(list)
        for path in self.tree:
            files[posixpath.basename(path)].append(path)
        return files


def _words(script: str) -> Iterator[str]:
    """Both as the shell splits them, for paths with spaces, and finer, for `HEAD:a.py` or `open('a.py')`."""
    yield from _WORD.findall(script)
    with suppress(ValueError):
        yield from (word.rstrip(";") for word in shlex.split(script))


def _shown_lines(output: str) -> set[str]:
    """Each line of the output, with and without what a tool may have put before it."""
    shown = set()
    for line in output.split("\n"):
        for start in (0, *(match.end() for match in islice(_END_OF_PREFIX.finditer(line), 3))):
            shown |= {line[start:].strip(), _compared(line[start:])}
    return shown


def _compared(line: str) -> str:
    return line.strip()[:_COMPARED_CHARACTERS]
