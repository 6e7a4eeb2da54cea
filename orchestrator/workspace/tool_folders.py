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
    own_files: bytes
    """Which files are the tool's, in a folder that has the project's too, as after `python -m venv .` or `cmake .`."""


_KINDS = (
    _Kind(
        "a Python environment",
        ("pyvenv.cfg", "conda-meta"),
        rb"pyvenv\.cfg|lib64|conda-meta/.*|(lib|lib64|include)/python\d.*|bin/(python|pip|[aA]ctivate)[^/]*",
    ),
    _Kind(
        "build output",
        ("CMakeCache.txt", "meson-private", "CACHEDIR.TAG"),  # Cargo, among others, writes the last.
        rb"CMakeCache\.txt|Testing/.*|(.*/)?(CMakeFiles/.*|cmake_install\.cmake|CTestTestfile\.cmake)",
    ),
)


def find(git: Git, untracked: Collection[bytes]) -> dict[bytes, tuple[bytes, str]]:
    """For each of these files that is part of such a folder, the path by which to name that folder, and what it is."""
    kind_of, found = cache(partial(_kind, git)), {}
    for path in untracked:
        for folder in folders_above(path):
            (kind, is_mixed), inner = kind_of(folder), path.removeprefix(folder)
            if kind and (not is_mixed or re.fullmatch(kind.own_files, inner, re.DOTALL)):
                found[path] = folder + b"".join(inner.partition(b"/")[:2]) if is_mixed else folder, kind.reason
                break
    return found


def _kind(git: Git, folder: bytes) -> tuple[_Kind | None, bool]:
    """The folder's kind, and whether it has the project's own files too."""
    name = os.fsdecode(folder)
    for kind in _KINDS:
        # The marker is looked for on disk, because git may be ignoring it.
        if any(os.path.lexists(f"{git.cwd}/{name}{marker}") for marker in kind.markers):
            tracked = git.using(GIT_LITERAL_PATHSPECS="1").records("ls-files", "-z", "--", name or ".")
            # With a tracked marker the project keeps the folder, perhaps as a test's fixture.
            if not any(os.fsdecode(path.removeprefix(folder)).startswith(kind.markers) for path in tracked):
                return kind, bool(tracked or not folder)
    return None, False


def folders_above(path: bytes) -> Iterator[bytes]:
    """From the top down, each with its final slash. The first is empty."""
    yield b""
    yield from (path[: slash.end()] for slash in re.finditer(b"/", path))
