"""What Go, ccache, Cargo and pre-commit leave behind, and how much of it another commit can safely build on."""

import hashlib
import os
import posixpath
import re
import tomllib
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from orchestrator import clock
from orchestrator.workspace.files import clear_path, exists_without_links, read_beneath, write_beneath
from orchestrator.workspace.private_git import TreeEntry

_C_FAMILY = re.compile(r"\.([ch](c|h|pp|xx)?|inc|inl|ipp|tcc|def|[sSmao]|so)$")
_SUBMODULE = "160000"
_MAX_LOCKFILE_BYTES = 16 * 2**20


@dataclass(frozen=True)
class BuildPlace:
    """A checkout of one commit, with its HOME."""

    checkout: Path
    home: Path
    tracked: Mapping[str, TreeEntry]
    has_fixed_paths: bool
    """Whether programs see every checkout and HOME at the same path, as in a sandbox."""


@dataclass(frozen=True)
class ToolCache:
    """A folder that can be kept whole, since its tool finds each entry by the content of what it was made from."""

    root: Path
    path: str

    @property
    def folder(self) -> Path:
        return self.root / self.path

    @property
    def exists(self) -> bool:
        return exists_without_links(self.root, self.path) and self.folder.is_dir()

    def files(self) -> Iterator[tuple[str, os.stat_result]]:
        """The files and links to keep, by their path in the folder."""
        return _walk(str(self.folder), "", lambda path: True)

    def unwatched_inputs(self, tracked: Mapping[str, TreeEntry]) -> Iterable[str]:
        """Files whose edits the tool would overlook. A cache goes only to a commit that has the same ones."""
        return ()

    def key(self, tracked: Mapping[str, TreeEntry]) -> str:
        inputs = [(path, tracked[path].blob) for path in self.unwatched_inputs(tracked)]
        return hashlib.sha256(ascii((self.path, inputs)).encode()).hexdigest()[:16]

    def install(self, copy: Path) -> None:
        """Move a finished copy into place."""
        copy.rename(clear_path(self.root, self.path))


class _Go(ToolCache):
    def unwatched_inputs(self, tracked: Mapping[str, TreeEntry]) -> Iterable[str]:
        """Go does not follow cgo's includes out of a package's own folder."""
        return [path for path, entry in tracked.items() if _C_FAMILY.search(path) or entry.mode == _SUBMODULE]

    def install(self, copy: Path) -> None:
        """As `go clean -testcache` does. Go would reuse a test's result after a script that it starts has changed."""
        write_beneath(copy, "testexpire.txt", f"{int(clock.real_now() * 1e9)}\n")
        super().install(copy)


class _Ccache(ToolCache):
    def install(self, copy: Path) -> None:
        """In direct mode, ccache overlooks a new header that hides another of the same name."""
        write_beneath(self.root, ".config/ccache/ccache.conf", "direct_mode = false\n")
        super().install(copy)


class _Cargo(ToolCache):
    """Cargo judges a project's own crates by their files' times, so only the lock file's dependencies are kept."""

    @property
    def exists(self) -> bool:
        return super().exists and (self.folder / "CACHEDIR.TAG").is_file()

    def files(self) -> Iterator[tuple[str, os.stat_result]]:
        """A unit of work has a hash, which ends its name in a profile's `.fingerprint`, `build` and `deps`."""
        dependencies = self._dependencies()
        units = (unit for depth in ("*", "*/*") for unit in self.folder.glob(f"{depth}/.fingerprint/*"))
        hashes = {unit.name.rpartition("-")[2] for unit in units if unit.name.rpartition("-")[0] in dependencies}

        def is_kept(path: str) -> bool:
            unit = re.match(r"([^/]+/){1,2}(\.fingerprint|build|deps)/[^/]+-([0-9a-f]{16})\b", path)
            return unit[3] in hashes if unit else path == "CACHEDIR.TAG"

        return _walk(str(self.folder), "", is_kept) if hashes else iter(())

    def _dependencies(self) -> set[str]:
        lockfile = posixpath.join(posixpath.dirname(self.path), "Cargo.lock")
        try:
            packages = tomllib.loads(read_beneath(self.root, lockfile, _MAX_LOCKFILE_BYTES).decode())["package"]
            own = {package["name"] for package in packages if "source" not in package}
            return {package["name"] for package in packages} - own
        except (OSError, ValueError, LookupError, TypeError):
            return set()

    def unwatched_inputs(self, tracked: Mapping[str, TreeEntry]) -> Iterable[str]:
        """Cargo takes a vendored crate for unchanged while its version is."""
        marker = ".cargo-checksum.json"
        vendors = {posixpath.dirname(posixpath.dirname(path)) for path in tracked if path.endswith(marker)}
        folders = tuple(f"{folder}/" if folder else "" for folder in vendors)
        return [path for path, entry in tracked.items() if path.startswith(folders) or entry.mode == _SUBMODULE]

    def install(self, copy: Path) -> None:
        """It ignores itself in git, so it is never part of a change."""
        if not os.path.lexists(self.folder):
            write_beneath(copy, ".gitignore", "*\n")
            super().install(copy)


def tool_caches(place: BuildPlace) -> Iterator[ToolCache]:
    """All that may be in this place."""
    for folder in (".cache", "Library/Caches"):
        yield _Go(place.home, f"{folder}/go-build")
    yield _Ccache(place.home, ".cache/ccache")
    if place.has_fixed_paths:  # Its database and its virtual environments hold their own paths.
        yield ToolCache(place.home, ".cache/pre-commit")
    for path in place.tracked:
        if path.endswith("Cargo.toml") and posixpath.basename(path) == "Cargo.toml":
            yield _Cargo(place.checkout, posixpath.join(posixpath.dirname(path), "target"))


def _walk(folder: str, prefix: str, is_kept: Callable[[str], bool]) -> Iterator[tuple[str, os.stat_result]]:
    """It follows no link, and leaves out sockets and FIFOs. Only a folder that is empty is listed itself."""
    with os.scandir(folder) as listing:
        entries = list(listing)
    if prefix and not entries and is_kept(prefix):
        yield prefix, os.lstat(folder)
    for entry in entries:
        path = prefix + entry.name
        if entry.is_dir(follow_symlinks=False):
            yield from _walk(entry.path, f"{path}/", is_kept)
        elif (entry.is_symlink() or entry.is_file()) and is_kept(path):
            yield path, entry.stat(follow_symlinks=False)
