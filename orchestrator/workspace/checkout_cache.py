"""Checkouts that have been used, kept so that a task's next one costs only what has changed."""

import os
import time
from collections.abc import Container
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from orchestrator.workspace.checkouts import Checkout
from orchestrator.workspace.files import remove, write_atomically
from orchestrator.workspace.git import GitError

_MAX_CACHED = 3
_TICK_SECONDS = 0.01
_STAMP = "checked-out"


@dataclass(frozen=True)
class CheckoutCache:
    """Two sets are kept apart, so that no judge gets a tree in which anything could ever write."""

    parent: Path
    writable: bool

    @property
    def folder(self) -> Path:
        return self.parent / ("spares-written" if self.writable else "spares-read")

    def check_out(self, checkout: Checkout, commit: str) -> None:
        """The result is the same as in an empty folder."""
        remove(checkout.folder)
        checkout.folder.parent.mkdir(parents=True, exist_ok=True)
        if not self._reuse(checkout, commit):
            remove(checkout.folder)
            checkout.reset(commit)
        if self.writable:
            time.sleep(_TICK_SECONDS)  # Or the last files written would be no older than the stamp.
        write_atomically(checkout.folder / _STAMP, commit)

    def _reuse(self, checkout: Checkout, commit: str) -> bool:
        """False if there is no spare, or it is damaged or does not suit."""
        stamp, attributes = checkout.folder / _STAMP, checkout.private_git.attribute_files
        for number in range(_MAX_CACHED):
            with suppress(FileNotFoundError):
                (self.folder / str(number)).rename(checkout.folder)
                break
        with suppress(OSError, ValueError, GitError):
            # Attributes say how files are written, those that have not changed too.
            if attributes(stamp.read_text()) == attributes(commit):
                stamp.unlink()  # Or a checkout that is left half made would be kept.
                checkout.reset(commit)
                return True
        return False

    def put_back(self, checkout: Checkout) -> None:
        """Take it away, if there is room. Nothing may be running in it."""
        with suppress(OSError, RecursionError, GitError):
            if not (checkout.folder / _STAMP).exists() or (self.writable and not _clean(checkout)):
                return
            for path in checkout.folder.iterdir():
                if path.name not in (_STAMP, "index", checkout.path.name):
                    remove(path)
            self.folder.mkdir(parents=True, exist_ok=True)
            for number in range(_MAX_CACHED):
                with suppress(OSError):
                    checkout.folder.rename(self.folder / str(number))
                    return


def _clean(checkout: Checkout) -> bool:
    stamp = checkout.folder / _STAMP
    cleaner = _Cleaner(
        checkout.private_git.entries(stamp.read_text()),
        stamp.stat().st_ctime_ns,
        _folder_attributes(str(checkout.folder)),
    )
    return cleaner.clean_folder(str(checkout.path))


@dataclass(frozen=True)
class _Cleaner:
    """Deletes all that a program made or touched. No program can set a file's ctime back.

    A file keeps its ctime when its folder is moved. Git then sees that the inode is not the one in the index.
    """

    tracked: Container[str]
    checked_out_at: int
    expected_attributes: tuple[int, list[str]]

    def clean_folder(self, folder: str, prefix: str = "") -> bool:
        """Whether the folder is worth keeping. If not, deleting it is left to the caller."""
        if _folder_attributes(folder) != self.expected_attributes:
            return False
        with os.scandir(folder) as listing:
            entries = list(listing)
        modified = [entry.path for entry in entries if not self._clean_entry(entry, prefix + entry.name)]
        if len(modified) == len(entries):
            return False
        for path in modified:
            remove(Path(path))
        return True

    def _clean_entry(self, entry: os.DirEntry[str], name: str) -> bool:
        if entry.is_dir(follow_symlinks=False):
            return self.clean_folder(entry.path, f"{name}/")
        return name in self.tracked and entry.stat(follow_symlinks=False).st_ctime_ns < self.checked_out_at


def _folder_attributes(folder: str) -> tuple[int, list[str]]:
    return os.lstat(folder).st_mode, os.listxattr(folder, follow_symlinks=False)
