"""Build caches, kept from task to task. Every checkout gets a copy of its own.

    builds/
        shared/            from a run of the gates on a tree that the base branch has had
        offers/<tree>/     from a run on a change. Nothing reads it unless that very tree lands, and then it is shared.
        new/, old/         whatever a save or a kill left half done
        born               when the first was saved

So a merge refreshes the cache with no more gate runs, and code that never lands never has a part in it.
"""

import os
import posixpath
import shutil
import stat
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from orchestrator import clock
from orchestrator.workspace.files import locked, remove, write_atomically
from orchestrator.workspace.tool_caches import BuildPlace, ToolCache, tool_caches

_MAX_OFFERS = 3
_STALE_SECONDS = 7 * 86400


@dataclass(frozen=True)
class BuildCache:
    """A cache only saves time, so one that cannot be read or written fails nothing."""

    folder: Path
    max_bytes: int
    """For the shared cache, and for each offer. 0 turns it off."""

    @property
    def _lock(self) -> Path:
        return self.folder.with_suffix(".lock")

    @property
    def _shared(self) -> Path:
        return self.folder / "shared"

    def _offers(self) -> list[Path]:
        """The newest first."""
        return sorted(self.folder.glob("offers/*"), key=lambda offer: offer.stat().st_mtime_ns, reverse=True)

    @property
    def is_in_use(self) -> bool:
        return bool(self.max_bytes) and self.folder.exists()

    def copy_to(self, place: BuildPlace) -> None:
        if not self.is_in_use:
            return
        copy = place.home.with_name("build-cache")  # No program can see it, and none finds half a cache.
        with locked(self._lock, shared=True):
            for cache in tool_caches(place):
                if (saved := self._saved(cache, place)) is None:
                    continue
                with suppress(OSError, RecursionError):
                    remove(copy)
                    _copy(saved, list(ToolCache(saved, "").files()), copy)
                    cache.install(copy)
                remove(copy)

    def _saved(self, cache: ToolCache, place: BuildPlace) -> Path | None:
        """The key reads the whole tree, so it is not worked out for a tool that the project does not use."""
        if not any(self._shared.glob(f"{_name(cache)}-*")):
            return None
        saved = self._shared / f"{_name(cache)}-{cache.key(place.tracked)}"
        return saved if saved.exists() else None

    def share(self, place: BuildPlace) -> None:
        """Only for a commit of the base, where no agent has been."""
        self._save(place, self._shared, even_if_empty=self.is_in_use)

    def offer(self, place: BuildPlace, tree: str) -> None:
        """Only for a checkout in which nothing has run but the setup and the gates of this tree."""
        self._save(place, self.folder / "offers" / tree, even_if_empty=False)

    def share_landed(self, trees_of_base: Callable[[], Sequence[str]]) -> None:
        """Share the offer for the first of these trees that has one. The offers for the others are outdated."""
        if not (self.is_in_use and any(self.folder.glob("offers/*"))):
            return
        offers = [self.folder / "offers" / tree for tree in trees_of_base()]
        if not any(map(Path.exists, offers)):
            return
        with suppress(OSError), locked(self._lock):
            for number, offer in enumerate(filter(Path.exists, offers)):
                if number:
                    self._discard(offer)
                else:
                    self._replace(self._shared, offer)

    def needs_run_on_base(self) -> bool:
        """Whether gates leave caches, but no merge has shared one for a long time, or ever."""
        if not self.is_in_use:
            return False
        with locked(self._lock, shared=True):
            is_fresh = self._shared.exists() and clock.real_now() - self._shared.stat().st_mtime < _STALE_SECONDS
            return not is_fresh and any(self.folder.glob("offers/*/*"))

    def expire(self, age: float) -> None:
        """Delete everything once it is `age` seconds old, because the tools mostly only add to their caches."""
        if not self.folder.exists():
            return
        with suppress(BlockingIOError), locked(self._lock, wait=False):
            born = self.folder / "born"
            if not (self.max_bytes and born.exists()) or clock.real_now() - born.stat().st_mtime >= age:
                for path in (self._shared, *self._offers()):
                    self._discard(path)
                remove(self.folder)
            for name in ("new", "old"):
                remove(self.folder / name)

    def _save(self, place: BuildPlace, target: Path, *, even_if_empty: bool) -> None:
        """A cache that has grown too large is saved as an empty one, so the next is built afresh."""
        if not self.max_bytes:
            return
        found = {cache: files for cache in tool_caches(place) if (files := _files_of(cache))}
        if not (found or even_if_empty):
            return
        if sum(status.st_size for files in found.values() for _, status in files) > self.max_bytes:
            found = {}
        new = self.folder / "new"
        with locked(self._lock):
            with suppress(OSError):
                remove(new)
                new.mkdir(parents=True)
                if not (self.folder / "born").exists():
                    write_atomically(self.folder / "born", "")
                for cache, files in found.items():
                    name = f"{_name(cache)}-{cache.key(place.tracked)}"
                    _copy(cache.folder, files, new / name, earlier=self._shared / name)
                self._replace(target, new)
                for offer in self._offers()[_MAX_OFFERS:]:
                    self._discard(offer)
            remove(new)

    def _replace(self, target: Path, source: Path) -> None:
        self._discard(target)
        target.parent.mkdir(exist_ok=True)
        os.utime(source)
        source.rename(target)

    def _discard(self, path: Path) -> None:
        """It is renamed first, so that a kill leaves no half of it in use."""
        old = self.folder / "old"
        remove(old)
        with suppress(FileNotFoundError):
            path.rename(old)
        remove(old)


_Files = list[tuple[str, os.stat_result]]


def _name(cache: ToolCache) -> str:
    return posixpath.basename(cache.path)


def _files_of(cache: ToolCache) -> _Files:
    try:
        return list(cache.files()) if cache.exists else []
    except (OSError, RecursionError):
        return []


def _copy(source: Path, files: _Files, target: Path, earlier: Path | None = None) -> None:
    """A file that is as it was in `earlier` becomes a hard link to that. No program ever sees either."""
    for folder in {posixpath.dirname(path) for path, _ in files}:
        (target / folder).mkdir(parents=True, exist_ok=True)
    # A link in `earlier` may lead anywhere, so only what a walk finds there counts.
    known = {path: _stamp(status) for path, status in _files_of(ToolCache(earlier, ""))} if earlier else {}
    for path, status in files:
        original, copy = f"{source}/{path}", f"{target}/{path}"
        if stat.S_ISLNK(status.st_mode):
            Path(copy).symlink_to(Path(original).readlink())
        elif stat.S_ISDIR(status.st_mode):
            continue
        elif known.get(path) == _stamp(status):
            os.link(f"{earlier}/{path}", copy)
        else:
            shutil.copyfile(original, copy)
            os.chmod(copy, status.st_mode & 0o777)  # noqa: PTH101
            os.utime(copy, ns=(status.st_atime_ns, status.st_mtime_ns))


def _stamp(status: os.stat_result) -> tuple[int, int, int]:
    return status.st_mode, status.st_size, status.st_mtime_ns
