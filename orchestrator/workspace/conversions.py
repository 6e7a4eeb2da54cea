"""Where git's own conversions of line ends, `$Id$` and encodings would spoil a snapshot."""

import filecmp
import os
import stat
import tempfile
from collections.abc import Collection
from pathlib import Path

from orchestrator.domain.text import one_line
from orchestrator.workspace.attributes import attribute_values
from orchestrator.workspace.git import Git


def only_touched(git: Git, tracked: Collection[bytes], scratch_parent: Path) -> set[bytes]:
    """The files that are still exactly as git checks them out.

    One that is older than its attributes, such as a CRLF file under `text`, would be converted and join the change.
    """
    files = [path for path in tracked if _is_file(git.cwd / os.fsdecode(path))]
    if not files:
        return set()
    with tempfile.TemporaryDirectory(dir=scratch_parent) as scratch:
        git("checkout-index", f"--prefix={scratch}/", "-z", "--stdin", stdin=b"".join(path + b"\0" for path in files))
        return {path for path in files if _are_same(git.cwd / os.fsdecode(path), Path(scratch, os.fsdecode(path)))}


def wrongly_encoded(git: Git, paths: Collection[bytes]) -> dict[bytes, str]:
    """The files that git would refuse to store, each with the reason."""
    return {
        path: f"not in {one_line(encoding, 40)}, its working-tree-encoding"
        for path, encoding in attribute_values(git, "working-tree-encoding", paths).items()
        if _is_file(git.cwd / os.fsdecode(path))
        and b"error: " in git.attempt("hash-object", "--", os.fsdecode(path)).stderr
    }


def _is_file(path: Path) -> bool:
    return stat.S_ISREG(path.lstat().st_mode)


def _are_same(file: Path, original: Path) -> bool:
    differing_bits = file.lstat().st_mode ^ original.lstat().st_mode
    return _is_file(original) and not differing_bits & stat.S_IXUSR and filecmp.cmp(file, original, shallow=False)
