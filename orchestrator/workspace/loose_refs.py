"""Reads refs from git's own files, which takes a fiftieth as long as starting git. It never writes.

It answers only where that is plain: a ref has a file of its own with a commit's id, or exists nowhere. For anything
else, such as a packed or symbolic ref or a reftable, it raises `AskGit`.
"""

import os
import re
from pathlib import Path

_PLAIN_NAME = re.compile(r"refs/(heads|agent-flow)(/\w[\w-]*(\.\w[\w-]*)*)+(?<!\.lock)", re.ASCII)
"""These hold only commits, and are shared by all worktrees. Git would read other names as revisions, or refuse them."""
_OBJECT_ID = re.compile(rb"([0-9a-f]{40}|[0-9a-f]{64})\n")


class AskGit(Exception):
    pass


def commit_of(git_dir: Path, ref: str) -> str | None:
    """None if there is no such ref."""
    if not _PLAIN_NAME.fullmatch(ref):
        raise AskGit
    if (content := _read(git_dir, ref)) is None:
        _require_unpacked(git_dir, f"{ref}\n")
        return None
    if not (found := _OBJECT_ID.fullmatch(content)):
        raise AskGit
    return found[1].decode()


def commits_in(git_dir: Path, folder: str) -> dict[str, str]:
    """The refs in a folder such as `refs/agent-flow/task-1/`, sorted by their names within it."""
    try:
        names = sorted(name for name in os.listdir(f"{git_dir}/{folder}") if not name.endswith(".lock"))  # noqa: PTH208
    except FileNotFoundError:
        names = []
    except OSError:
        raise AskGit from None
    found = {name: commit for name in names if (commit := commit_of(git_dir, folder + name))}
    _require_unpacked(git_dir, folder)
    return found


def _require_unpacked(git_dir: Path, start: str) -> None:
    """Call it after looking for a ref's own file, since git packs a ref before it deletes that."""
    if os.fsencode(f" {start}") in (_read(git_dir, "packed-refs") or b"") or (git_dir / "reftable").exists():
        raise AskGit


def _read(git_dir: Path, name: str) -> bytes | None:
    try:
        with open(f"{git_dir}/{name}", "rb", buffering=0) as file:  # noqa: PTH123
            return file.read()
    except FileNotFoundError:
        return None
    except OSError:
        raise AskGit from None
