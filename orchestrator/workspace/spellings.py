"""Reads git's lists rightly where the file system takes several spellings for one name, as that of macOS does.

Our own git goes by exact names, since with `core.ignoreCase` it would miss a rename that changes only the case. But it
then finds a renamed file under both names, and takes two tracked files that share one place on disk for an edit.
"""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

from orchestrator.domain.text import fold_name
from orchestrator.workspace.git import Git
from orchestrator.workspace.tool_folders import folders_above

SHARES_A_FILE = "this file system cannot tell it from another file of the repository"


class Spellings:
    """For one look at a checkout."""

    def __init__(self, git: Git) -> None:
        self._git = git
        self._tracked = _by_folded_name(git.records("ls-files", "-z"))

    def really_new(self, untracked: Iterable[bytes]) -> list[bytes]:
        """Without the tracked files that the disk merely lists in a spelling of its own."""
        return [path for path in untracked if all(self._is_rename(old, path) for old in self._tracked_as(path))]

    def renamed(self, untracked: Iterable[bytes]) -> list[bytes]:
        """The tracked names that these files had."""
        return [old for path in self.really_new(untracked) for old in self._tracked_as(path)]

    @cached_property
    def sharing(self) -> set[bytes]:
        """The tracked files that are one file here. Nobody can say which of them an edit was meant for."""
        groups = (paths for paths in self._tracked.values() if len(paths) > 1)
        return {path for paths in groups for path in paths if len(self._tracked_as(path)) > 1}

    def only_overwritten(self) -> set[bytes]:
        """Those of `sharing` that have not been edited: the file still holds what one of them has in git."""
        differing = set(self._git.records("ls-files", "-z", "--modified")) if self.sharing else set()
        return {path for path in self.sharing if not differing.issuperset(self._tracked_as(path))}

    def _tracked_as(self, path: bytes) -> list[bytes]:
        return [other for other in self._tracked.get(_fold(path), ()) if self._are_one_file(path, other)]

    def _are_one_file(self, *paths: bytes) -> bool:
        try:
            return os.path.samestat(*(os.lstat(self._git.cwd / os.fsdecode(path)) for path in paths))
        except OSError:
            return False

    def _is_rename(self, old: bytes, new: bytes) -> bool:
        """Not if only the Unicode form differs, or if git has both `Docs/` and `docs/`, which are one folder here."""
        parts = zip((*folders_above(old), old), (*folders_above(new), new), strict=True)
        return old not in self.sharing and any(
            _last_name(before) != _last_name(after) and len(self._folders.get(_fold(before), ())) < 2
            for before, after in parts
        )

    @cached_property
    def _folders(self) -> dict[str, list[bytes]]:
        paths = (path for paths in self._tracked.values() for path in paths)
        return _by_folded_name({folder for path in paths for folder in folders_above(path)})


def _by_folded_name(paths: Iterable[bytes]) -> dict[str, list[bytes]]:
    groups = defaultdict(list)
    for path in paths:
        groups[_fold(path)].append(path)
    return groups


def _fold(path: bytes) -> str:
    return fold_name(os.fsdecode(path))


def _last_name(path: bytes) -> str:
    return unicodedata.normalize("NFC", os.fsdecode(path.rstrip(b"/").rpartition(b"/")[2]))
