"""Package managers' download caches, kept from task to task.

They are saved only after a setup command that ran on the base commit, before any agent. Every other run gets a copy of
its own, so no task can change what another task's gates install.
"""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from orchestrator import clock
from orchestrator.workspace.files import clear_path, copy_folder, exists_without_links, locked, remove, write_atomically

_CACHES = (
    ".cache/pip", ".cache/uv", ".cache/pypoetry/cache", ".cache/pypoetry/artifacts", ".cache/yarn", ".cache/pnpm",
    ".cache/node", ".npm/_cacache", ".yarn/berry/cache", ".local/share/pnpm/store", ".bun/install/cache",
    ".cargo/registry", ".cargo/git", "go/pkg/mod/cache", ".m2/repository", ".gradle/caches/modules-2",
    ".gradle/wrapper", ".conda/pkgs", ".mamba/pkgs", "Library/Caches",
)  # fmt: skip
_GO_BUILDS = "Library/Caches/go-build"
"""On macOS it lies among the downloads, but only the build cache knows which commits may have it."""


@dataclass(frozen=True)
class DownloadCache:
    folder: Path

    @property
    def _lock(self) -> Path:
        return self.folder.with_suffix(".lock")

    def copy_to(self, home: Path) -> None:
        with locked(self._lock, shared=True):
            if (self.folder / "key").exists():
                _copy(self.folder / "home", home)

    def save_from(self, home: Path, key: str) -> None:
        """Save the caches in this home folder. `key` names what was installed; a repeated key saves nothing."""
        stamp = self.folder / "key"
        with locked(self._lock):
            if stamp.exists() and stamp.read_text() == key:
                return
            for path in (stamp, self.folder / "home"):
                remove(path)
            if not (self.folder / "born").exists():
                write_atomically(self.folder / "born", "")
            _copy(home, self.folder / "home")
            if exists_without_links(self.folder / "home", _GO_BUILDS):
                remove(self.folder / "home" / _GO_BUILDS)
            write_atomically(stamp, key)

    def expire(self, age: float) -> None:
        """Delete the caches once they are `age` seconds old, because package managers only ever add to them."""
        with suppress(BlockingIOError, FileNotFoundError), locked(self._lock, wait=False):
            if clock.real_now() - (self.folder / "born").stat().st_mtime >= age:
                remove(self.folder / "key")
                remove(self.folder)


def _copy(source: Path, target: Path) -> None:
    for name in _CACHES:
        if exists_without_links(source, name) and (source / name).is_dir():
            copy_folder(source / name, clear_path(target, name))
