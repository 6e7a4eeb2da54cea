"""The operator's own uncommitted work, read without touching their index or their files."""

import os
import shutil
import tempfile
from collections.abc import Collection
from pathlib import Path

from orchestrator.workspace import tool_folders
from orchestrator.workspace.checkouts import MAX_FILE_BYTES, Snapshot, exclusion_reason, is_agent_flow_path
from orchestrator.workspace.git import decode_name
from orchestrator.workspace.repository import Repository

HOLDS_A_CREDENTIAL = "it holds one of your credentials"
UNTRACKED = b"??"


def changes(repository: Repository, *, in_submodules: bool = False) -> dict[bytes, bytes]:
    """Each path that differs from HEAD, with its two letters of status."""
    submodules = f"--ignore-submodules={'none' if in_submodules else 'dirty'}"
    records = repository.git.records("status", "--porcelain", "-z", "--no-renames", "--untracked-files=all", submodules)
    return {record[3:]: record[:2] for record in records if not is_agent_flow_path(record[3:])}


def snapshot(repository: Repository, credentials: Collection[str]) -> Snapshot:
    """Write a git tree of the operator's working tree.

    It uses their own git settings, so line endings and filters come out as in a commit of theirs. A file that holds a
    credential is left out, because every sandbox can read git's objects.
    """
    changed, root = changes(repository), repository.root
    of_tools = tool_folders.find(repository.git, [path for path in changed if changed[path] == UNTRACKED])
    changed = {path: status for path, status in changed.items() if path not in of_tools}
    reasons = {
        path: (exclusion_reason(root / os.fsdecode(path)) if status == UNTRACKED else None)
        or _credential_reason(repository, path, credentials)
        for path, status in changed.items()
    }
    index = Path(repository.git("rev-parse", "--path-format=absolute", "--git-path", "index"))
    with tempfile.TemporaryDirectory() as scratch:
        if index.exists():
            shutil.copy2(index, f"{scratch}/index")
        git = repository.git.using(GIT_INDEX_FILE=f"{scratch}/index", GIT_LITERAL_PATHSPECS="1")
        settings = ("-c", "core.splitIndex=false", "-c", "core.safecrlf=false")
        withheld = [path for path, reason in reasons.items() if reason and changed[path] != UNTRACKED]
        if withheld:
            git(*settings, "reset", "-q", "--pathspec-from-file=-", "--pathspec-file-nul", stdin=b"\0".join(withheld))
        unstaged = (path for path, status in changed.items() if not status.endswith(b" "))
        listing = b"".join(path + b"\0" for path in unstaged if reasons[path] is None)
        git(*settings, "update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin=listing)
        tree = git(*settings, "write-tree")
    if (root / ".gitmodules").exists():
        edited = changes(repository, in_submodules=True).keys() - changed.keys()
        reasons |= dict.fromkeys(sorted(edited), "edits inside a submodule")
    reasons |= dict(of_tools.values())
    return Snapshot(tree, tuple(f"{decode_name(path)} ({reason})" for path, reason in reasons.items() if reason))


def _credential_reason(repository: Repository, path: bytes, credentials: Collection[str]) -> str | None:
    file = repository.root / os.fsdecode(path)
    if not credentials or file.is_symlink() or not file.is_file() or file.stat().st_size > MAX_FILE_BYTES:
        return None
    content = file.read_bytes()
    held = [secret for secret in map(os.fsencode, credentials) if secret in content]
    committed = repository.git.attempt("cat-file", "blob", f"HEAD:{os.fsdecode(path)}").stdout if held else b""
    return HOLDS_A_CREDENTIAL if any(secret not in committed for secret in held) else None
