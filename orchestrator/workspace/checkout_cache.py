"""A cache of used checkouts. Updating one to the next commit is much cheaper than checking out every file again."""

import os
import sys
import time
from collections.abc import Container
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from orchestrator.system import uses_linux
from orchestrator.workspace.checkouts import Checkout
from orchestrator.workspace.files import remove, write_atomically
from orchestrator.workspace.git import GitError

_MAX_CACHED = 3
_TICK_SECONDS = 0.01
_STAMP = "checked-out"


@dataclass(frozen=True)
class CheckoutCache:
    """Read-only and writable checkouts are cached apart, so a reviewer never gets one that a program could write in."""

    parent: Path
    writable: bool

    @property
    def folder(self) -> Path:
        return self.parent / ("spares-written" if self.writable else "spares-read")

    def check_out(self, checkout: Checkout, commit: str) -> None:
        """Check out a commit, reusing a cached checkout if one suits. The result is the same as in an empty folder."""
        remove(checkout.folder)
        checkout.folder.parent.mkdir(parents=True, exist_ok=True)
        if not self._reuse(checkout, commit):
            remove(checkout.folder)
            checkout.reset(commit)
        if self.writable:
            # Let the file system's clock advance, so that every file is older than the stamp.
            time.sleep(_TICK_SECONDS)
        write_atomically(checkout.folder / _STAMP, commit)

    def _reuse(self, checkout: Checkout, commit: str) -> bool:
        """Move a cached checkout into place and update it. Returns False if there is none, or it cannot be used."""
        stamp, attributes = checkout.folder / _STAMP, checkout.private_git.attribute_files
        for number in range(_MAX_CACHED):
            with suppress(FileNotFoundError):
                (self.folder / str(number)).rename(checkout.folder)
                break
        with suppress(OSError, ValueError, GitError):
            # A change to .gitattributes can alter how unchanged files are written, and a reset would skip those.
            if attributes(stamp.read_text()) == attributes(commit):
                stamp.unlink()  # Without its stamp, a half-updated checkout is never cached again.
                checkout.reset(commit)
                return True
        return False

    def put_back(self, checkout: Checkout) -> None:
        """Move a finished checkout into the cache, if there is room. Nothing may still be running in it."""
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
    if not uses_linux():  # On macOS, Python cannot see the attributes and access lists that a program gave a folder.
        return False
    stamp = checkout.folder / _STAMP
    cleaner = _Cleaner(
        checkout.private_git.entries(stamp.read_text()),
        stamp.stat().st_ctime_ns,
        _folder_attributes(str(checkout.folder)),
    )
    return cleaner.clean_folder(str(checkout.path))


@dataclass(frozen=True)
class _Cleaner:
    """Deletes every file that a program created or touched since the checkout was made.

    It goes by ctime, which no program can set back. A file keeps its ctime when its folder is moved, but git then sees
    that the inode is not the one in the index, and writes the file again.
    """

    tracked: Container[str]
    checked_out_at: int
    expected_attributes: tuple[int, list[str]]

    def clean_folder(self, folder: str, prefix: str = "") -> bool:
        """Clean a folder, and return whether anything in it is worth keeping. If not, the caller deletes it."""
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
    names: list[str] = []
    if sys.platform == "linux":
        names = os.listxattr(folder, follow_symlinks=False)
    return os.lstat(folder).st_mode, names
