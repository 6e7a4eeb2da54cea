"""Recognises virtual and conda environments by what is in them, since they can have any name."""

import os
import re
from collections.abc import Collection, Iterator
from functools import cache, partial
from typing import Literal

from orchestrator.workspace.git import Git

REASON = "a Python environment"
_MARKERS = ("pyvenv.cfg", "conda-meta")
_OWN_FILES = re.compile(
    rb"pyvenv\.cfg|lib64|conda-meta/.*|(lib|lib64|include)/python\d.*|bin/(python|pip|[aA]ctivate)[^/]*", re.DOTALL
)


def find(git: Git, untracked: Collection[bytes]) -> dict[bytes, bytes]:
    """For each of these files that is part of an environment, the path by which to name that environment."""
    kind_of, found = cache(partial(_kind, git)), {}
    for path in untracked:
        for folder in folders_above(path):
            kind, inner = kind_of(folder), path.removeprefix(folder)
            if kind == "environment" or (kind == "mixed" and _OWN_FILES.fullmatch(inner)):
                found[path] = folder if kind == "environment" else folder + b"".join(inner.partition(b"/")[:2])
                break
    return found


def _kind(git: Git, folder: bytes) -> Literal["environment", "mixed", "ordinary"]:
    """A mixed folder has the project's own files too, as after `python -m venv .`."""
    name = os.fsdecode(folder)
    # The marker is looked for on disk, because git may be ignoring it.
    if not any(os.path.lexists(f"{git.cwd}/{name}{marker}") for marker in _MARKERS):
        return "ordinary"
    tracked = git.using(GIT_LITERAL_PATHSPECS="1").records("ls-files", "-z", "--", name or ".")
    if any(os.fsdecode(path.removeprefix(folder)).startswith(_MARKERS) for path in tracked):
        return "ordinary"  # The project keeps it, perhaps as a test's fixture.
    return "mixed" if tracked or not folder else "environment"


def folders_above(path: bytes) -> Iterator[bytes]:
    """From the top down, each with its final slash. The first is empty."""
    yield b""
    yield from (path[: slash.end()] for slash in re.finditer(b"/", path))
