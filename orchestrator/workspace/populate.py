"""What a checkout needs that its commit does not hold: submodules, Git LFS contents and ignored files.

All come from the operator's own checkout, with no network and no filter, and none is ever committed.
"""

import os
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from orchestrator.domain.errors import SetupError
from orchestrator.workspace.attributes import Attributes
from orchestrator.workspace.checkouts import Checkout
from orchestrator.workspace.files import clear_path, exists_without_links
from orchestrator.workspace.filtered_files import LFS_POINTER, filter_reason
from orchestrator.workspace.private_git import SUBMODULE
from orchestrator.workspace.repository import Repository

_LONGEST_POINTER = 200


def fill_submodules(checkout: Checkout, commit: str) -> list[str]:
    """Check out the submodules. Returns the paths of those whose commit the operator does not have."""
    entries = checkout.private_git.entries(commit)
    links = {path: entry.blob for path, entry in entries.items() if entry.mode == SUBMODULE}
    return list(_fill(checkout, links)) if ".gitmodules" in entries else []


def _fill(checkout: Checkout, links: Mapping[str, str]) -> Iterator[str]:
    for path, commit in links.items():
        operator_copy = checkout.private_git.repository.root / path
        source = Repository.discover(operator_copy) if (operator_copy / ".git").exists() else None
        if source is None or source.resolve(commit) is None:
            yield path
        else:
            inner = checkout.submodules.fill(path, commit, source.object_folders)
            yield from _fill(checkout, {f"{path}/{name}": link for name, link in inner.items()})


def fill_large_files(checkout: Checkout, commit: str) -> list[str]:
    """Replace Git LFS pointers with their contents. Returns the paths whose contents the operator does not have."""
    private_git = checkout.private_git
    entries = private_git.entries(commit)
    if not Attributes(private_git, commit).mention("filter=lfs"):
        return []
    filled, missing = [], []
    for path in entries:
        file = checkout.path / path
        if not (
            exists_without_links(checkout.path, path) and file.is_file() and file.stat().st_size <= _LONGEST_POINTER
        ):
            continue
        if pointer := LFS_POINTER.fullmatch(file.read_bytes()):
            name = pointer[1].decode()
            contents = private_git.repository.git_dir / "lfs/objects" / name[:2] / name[2:4] / name
            if contents.is_file():
                shutil.copyfile(contents, file)
                filled.append(path)
            else:
                missing.append(path)
    checkout.exclude(filled, filter_reason("lfs"))
    return missing


def copy_ignored(checkout: Checkout, commit: str, patterns: Sequence[str]) -> None:
    """Copy in the operator's untracked files that `workspace.copy` names."""
    root = checkout.private_git.repository.root
    tracked = checkout.private_git.entries(commit)
    paths = [path for pattern in patterns for path in _matches(root, pattern) if path not in tracked]
    # A file under a tracked file or link would replace that, and the commit would not be what is tested.
    paths = [path for path in paths if not any(str(parent) in tracked for parent in Path(path).parents)]
    for path in paths:
        shutil.copy2(root / path, clear_path(checkout.path, path))
    checkout.exclude(paths, "brought in by workspace.copy")


def _matches(root: Path, pattern: str) -> Iterator[str]:
    found = sorted(root.glob(pattern))
    if not found and not re.search(r"[*?\[]", pattern):
        raise SetupError("invalid_config", f"workspace.copy names {pattern}, which is not in {root}.")
    for match in found:
        files = (Path(parent, name) for parent, _, names in os.walk(match) for name in names)
        for file in files if match.is_dir() else [match]:
            path = file.relative_to(root)
            if file.is_file() and not {".git", ".agent-flow"} & set(map(str.lower, path.parts)):
                yield str(path)
