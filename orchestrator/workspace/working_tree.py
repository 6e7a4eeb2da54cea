"""The operator's own uncommitted work, read without touching their index or their files."""

import os
import shutil
import tempfile
from pathlib import Path

from orchestrator.workspace.checkouts import Snapshot, is_ours, unfit
from orchestrator.workspace.git import name_of
from orchestrator.workspace.repository import Repository


def is_dirty(repository: Repository) -> bool:
    flags = ("--porcelain", "-z", "--no-renames", "--untracked-files=all", "--ignore-submodules=dirty")
    return any(not is_ours(record[3:]) for record in repository.git.records("status", *flags))


def snapshot(repository: Repository) -> Snapshot:
    """Through their own git settings, so that line endings and filters come out as in a commit of theirs."""
    index = Path(repository.git("rev-parse", "--path-format=absolute", "--git-path", "index"))
    with tempfile.TemporaryDirectory() as scratch:
        if index.exists():
            shutil.copy2(index, f"{scratch}/index")
        git = repository.git.using(GIT_INDEX_FILE=f"{scratch}/index")
        whole = ("-c", "core.splitIndex=false", "-c", "core.safecrlf=false")
        new = [path for path in git.records("ls-files", "-z", "--others", "--exclude-standard") if not is_ours(path)]
        reasons = {path: unfit(repository.root / os.fsdecode(path)) for path in new}
        if index.exists():
            git(*whole, "add", "--update")
        listing = b"".join(path + b"\0" for path, reason in reasons.items() if reason is None)
        git(*whole, "update-index", "--add", "--replace", "-z", "--stdin", stdin=listing)
        left_out = tuple(f"{name_of(path)} ({reason})" for path, reason in reasons.items() if reason)
        return Snapshot(git(*whole, "write-tree"), left_out)
