"""The operator's tags and remote branches, for a checkout's git directory. No remote's address goes with them."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from orchestrator.config.files import stamps
from orchestrator.workspace.repository import Repository

_SHARED = ("refs/tags", "refs/remotes")
_FETCHED = ("refs/agent-flow/forge/heads", "refs/agent-flow/fleet-*/heads")
"""Where a forge's or a fleet's branches are fetched to."""
_TASK_BRANCH = re.compile(rb"refs/remotes/.*/agent/task-\d+")


def ref_files(repository: Repository, base_branch: str, base: str) -> dict[str, bytes]:
    """The files that hold those refs. All but the symbolic ones share one file, however many there are."""
    state = tuple(_state_of_refs(repository.git_dir))
    listed = _listed(repository, state) if state else ()
    refs = {name: value for name, value, _ in listed if not name.startswith(b"refs/agent-flow/")}
    branch = os.fsencode(base_branch)
    if any(name.split(b"/", 4)[4] == branch for name, _, _ in listed if name not in refs):
        # We fetch this base ourselves, so the operator's copy of it falls behind.
        refs[b"refs/remotes/origin/" + branch] = base.encode()
    symbolic = {name: target for name, _, target in listed if target in refs}
    packed = b"".join(b"%s %s\n" % (value, name) for name, value in refs.items() if name not in symbolic)
    files = {os.fsdecode(name): b"ref: %s\n" % target for name, target in symbolic.items()}
    return files | ({"packed-refs": packed} if packed else {})


@lru_cache(maxsize=4)
def _listed(repository: Repository, state: object) -> list[list[bytes]]:
    """Each ref's name, value and symbolic target. Git is asked again only when `state` changes."""
    lines = repository.git.output(
        "for-each-ref",
        "--format=%(refname) %(objectname) %(symref)",
        *_SHARED,
        *(f"{folder}/**" for folder in _FETCHED),
    )
    refs = (line.split(b" ") for line in lines.splitlines())
    return [ref for ref in refs if not _TASK_BRANCH.fullmatch(ref[0])]


def _state_of_refs(git_dir: Path) -> Iterator[object]:
    """Changes whenever one of the refs does: git replaces a ref's file, and never edits it."""
    yield from stamps([git_dir / "packed-refs", git_dir / "reftable/tables.list"]).values()
    folders = [folder for pattern in (*_SHARED, *_FETCHED) for folder in git_dir.glob(pattern)]
    while folders:
        folder = folders.pop()
        with suppress(FileNotFoundError, NotADirectoryError), os.scandir(folder) as listing:
            if entries := list(listing):
                yield folder.stat().st_mtime_ns, hash(tuple((entry.name, entry.inode()) for entry in entries))
                folders += (Path(entry) for entry in entries if entry.is_dir())
