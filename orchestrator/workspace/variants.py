"""Turns one checkout into one variant of its commit after another, and keeps what was built in it."""

import math
import os
from collections.abc import Container, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from orchestrator import clock
from orchestrator.workspace.checkouts import Checkout
from orchestrator.workspace.files import exists_without_links, remove, write_atomically
from orchestrator.workspace.git import Git
from orchestrator.workspace.private_git import PrivateGit, TreeEntry

Replacements = Mapping[str, bytes | TreeEntry | None]
"""By path: new contents, a file of another commit, or None for no file."""


class Executable(bytes):
    """New contents, for a file that can be run."""


def write_tree(git: Git, index: Path, start: str, modes: Mapping[str, TreeEntry], files: Replacements) -> str:
    """The tree `start` with these files replaced. New contents keep the mode that `modes` has for their path."""
    git = git.using(GIT_INDEX_FILE=str(index))
    removed, added = [], []
    for path, content in files.items():
        if isinstance(content, bytes):
            blob = git("hash-object", "-w", "--no-filters", "--stdin", stdin=content)
            usual = modes[path].mode if path in modes else "100644"
            content = TreeEntry("100755" if isinstance(content, Executable) else usual, blob)
        if content is None:
            removed.append(f"0 {'0' * len(start)}\t{path}\0")
        else:
            added.append(f"{content.mode} {content.blob}\t{path}\0")
    git("read-tree", start)
    git("update-index", "--replace", "-z", "--index-info", stdin="".join(removed + added).encode())
    return git("write-tree")


def commit_variant(private_git: PrivateGit, index: Path, commit: str, files: Replacements) -> str:
    """A child of the commit, for a checkout of its own. No ref leads to it."""
    tree = write_tree(private_git.git, index, commit, private_git.entries(commit), files)
    return private_git.commit(tree, [commit], "An experiment\n")


@dataclass(frozen=True)
class Variants:
    checkout: Checkout
    commit: str
    tree: str
    """The tracked files as the setup left them."""
    untracked: Container[str]
    """Files that git does not ignore and that were there before any test ran."""

    @cached_property
    def _git(self) -> Git:
        """Its new objects stay in the checkout's folder, or hundreds would pile up in the operator's repository."""
        checkout, objects = self.checkout, self.checkout.folder / "objects"
        shared = checkout.private_git.repository.object_folders[0]
        write_atomically(objects / "info/alternates", os.fsencode(shared) + b"\n")
        return Git(checkout.path, checkout.private_git.git.env).using(
            GIT_WORK_TREE=str(checkout.path),
            GIT_INDEX_FILE=str(checkout.folder / "index"),
            GIT_OBJECT_DIRECTORY=str(objects),
        )

    def switch_to(self, files: Replacements) -> None:
        """Undo the last variant, and whatever its tests did to files that git does not ignore. Then make this one."""
        git, checkout = self._git, self.checkout
        modes = checkout.private_git.entries(self.commit)
        tree = write_tree(git, checkout.folder / "variant", self.tree, modes, files) if files else self.tree
        listing = git.records("diff-index", "-z", "--name-only", "--no-renames", "--ignore-submodules=all", tree)
        changed = [*map(os.fsdecode, listing), *self._half_switched()]
        write_atomically(self._journal, os.fsencode("\0".join(changed)))
        stamp = self._next_stamp(changed)
        git("read-tree", "--reset", "-u", tree)
        for path in checkout.untracked():
            if path not in self.untracked:
                remove(checkout.path / path)
        for path in changed:
            if exists_without_links(checkout.path, path):
                os.utime(checkout.path / path, (stamp, stamp), follow_symlinks=False)
            else:
                self._remove_emptied_folders(Path(path).parent)
        git.attempt("update-index", "-q", "--ignore-submodules", "--refresh")
        self._journal.unlink()

    @property
    def _journal(self) -> Path:
        return self.checkout.folder / "switching"

    def _half_switched(self) -> list[str]:
        """The files that a switch had begun on when it was cut short."""
        paths = os.fsdecode(self._journal.read_bytes()).split("\0") if self._journal.exists() else []
        return list(filter(None, paths))

    def _next_stamp(self, paths: list[str]) -> float:
        """A time for new files that is in a later second than any version that they replace.

        Python trusts a .pyc whose source has the same size and whole second, and make and Cargo rebuild only what is
        newer than its product. So after quick experiments the time may be a little in the future.
        """
        record = self.checkout.folder / "last-stamp"
        times = [float(record.read_text())] if record.exists() else []
        for path in paths:
            with suppress(OSError):
                times.append((self.checkout.path / path).lstat().st_mtime)
        stamp = max(clock.real_now(), math.floor(max(times, default=0)) + 1)
        write_atomically(record, str(stamp))
        return stamp

    def _remove_emptied_folders(self, folder: Path) -> None:
        """Python would still import a folder that has nothing left but its cache."""
        root = self.checkout.path
        for inner in (folder, *folder.parents)[:-1]:
            if exists_without_links(root, str(inner)) and (root / inner).is_dir():
                if any(path.name != "__pycache__" for path in (root / inner).iterdir()):
                    return
                remove(root / inner)
