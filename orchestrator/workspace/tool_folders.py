"""Recognises Python environments and build folders by what is in them, since they can have any name."""

import os
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cache, partial

from orchestrator.workspace.git import Git


@dataclass(frozen=True)
class _Kind:
    reason: str
    markers: tuple[str, ...]
    project_files: tuple[str, ...]
    """One of these shows that the tool was run among source files, even if git has none of those yet."""
    own_files: bytes
    """The tool's files and folders, where they lie among the project's, as after `python -m venv .` or `cmake .`."""


_KINDS = (
    _Kind(
        "a Python environment",
        ("pyvenv.cfg", "conda-meta"),
        ("pyproject.toml", "setup.py"),
        rb"(pyvenv\.cfg|lib64|bin/(python|pip|[aA]ctivate)[^/]*)$|conda-meta/|(lib|lib64|include)/python\d[^/]*/?",
    ),
    _Kind(
        "build output",
        ("CMakeCache.txt", "meson-private", "CACHEDIR.TAG"),  # Cargo, among others, writes the last.
        ("CMakeLists.txt",),
        rb"CMakeCache\.txt$|Testing/Temporary/|(.*?/)??(CMakeFiles/|(cmake_install|CTestTestfile)\.cmake$)",
    ),
)


def find(git: Git, untracked: Collection[bytes]) -> dict[bytes, tuple[bytes, str]]:
    """For each of these files that is part of such a folder, the path by which to name that folder, and what it is."""
    kind_of, found = cache(partial(_kind, git)), {}
    for path in untracked:
        for folder in folders_above(path):
            kind, is_mixed = kind_of(folder)
            if kind and (own := re.match(kind.own_files if is_mixed else b"", path.removeprefix(folder), re.DOTALL)):
                found[path] = folder + own[0], kind.reason
                break
    return found


def _kind(git: Git, folder: bytes) -> tuple[_Kind | None, bool]:
    """The folder's kind, and whether it has the project's own files too."""
    name = os.fsdecode(folder)

    def has(files: tuple[str, ...]) -> bool:
        """They are looked for on disk, because git may be ignoring them."""
        return any(os.path.lexists(f"{git.cwd}/{name}{file}") for file in files)

    for kind in _KINDS:
        if has(kind.markers):
            tracked = git.using(GIT_LITERAL_PATHSPECS="1").records("ls-files", "-z", "--", name or ".")
            # With a tracked marker the project keeps the folder, perhaps as a test's fixture.
            if not any(os.fsdecode(path.removeprefix(folder)).startswith(kind.markers) for path in tracked):
                return kind, bool(tracked) or not folder or has(kind.project_files)
    return None, False


def folders_above(path: bytes) -> Iterator[bytes]:
    """From the top down, each with its final slash. The first is empty."""
    yield b""
    yield from (path[: slash.end()] for slash in re.finditer(b"/", path))
