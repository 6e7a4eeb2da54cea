"""The package indexes that the user's own tools are set to use."""

import hashlib
import os
import re
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path
from urllib.parse import unquote, urljoin, urlsplit

from orchestrator.domain.model import Model
from orchestrator.sandbox.runner.routes import Target
from orchestrator.sandbox.toolchain import search_path
from orchestrator.workspace.files import locked, write_atomically

_FRESH_SECONDS = 6 * 3600
_ASK_AGAIN_SECONDS = 300
_SAMPLED_PAGES = 20
_SETTINGS = ("PATH", "HOME", "XDG_", "PIP_", "PYENV_", "UV_", "NPM_", "YARN_", "CARGO_", "GO", "CONDA", "MAMBA")
_FILES = (
    "pip.conf", "pip/pip.conf", "xdg/pip/pip.conf", ".pip/pip.conf", "uv/uv.toml", "npmrc", ".npmrc", "etc/npmrc",
    ".yarnrc", ".yarnrc.yml", ".cargo/config.toml", "config.toml", "go/env", "go.env", ".condarc", "conda/.condarc",
    ".conda/.condarc", ".mambarc", "version",
)  # fmt: skip
"""Where the tools keep their settings, under a home, /etc or an install."""


class Indexes(Model):
    urls: tuple[str, ...] = ()
    listings: tuple[str, ...] = ()
    """Pages that say where an index keeps its files."""
    folders: tuple[Path, ...] = ()
    home_files: Mapping[str, str] = {}
    """Settings that point the same tools in a sandbox to the same places."""

    @classmethod
    def at(cls, places: Iterable[str], home_files: Mapping[str, str], listings: Iterable[str] = ()) -> "Indexes":
        """`places` are URLs and paths."""
        parsed = [urlsplit(place) for place in places]
        paths = (Path(unquote(place.path)) for place in parsed if place.scheme in ("", "file"))
        folders = [path for path in paths if path.is_absolute() and path.exists()]
        return cls(
            urls=tuple(filter(_is_remote, (place.geturl() for place in parsed))),
            listings=tuple(filter(_is_remote, listings)),
            folders=tuple(dict.fromkeys([*folders, *(kept for folder in folders for kept in _files_of(folder))])),
            home_files=home_files,
        )

    def __add__(self, other: "Indexes") -> "Indexes":
        return Indexes(
            urls=tuple(dict.fromkeys(self.urls + other.urls)),
            listings=tuple(dict.fromkeys(self.listings + other.listings)),
            folders=self.folders + other.folders,
            home_files={**self.home_files, **other.home_files},
        )


def _is_remote(url: str) -> bool:
    with suppress(ValueError):
        return url.startswith(("http://", "https://")) and bool(Target.of(url))
    return False


def _files_of(index: Path) -> set[Path]:
    """Where an index on disk keeps its files, going by a few of its pages."""
    links: list[str] = []
    with suppress(OSError):
        for page in islice(index.glob("*/index.html"), _SAMPLED_PAGES):
            found = re.findall(r"""href=["']([^"'#]+)""", page.read_text(errors="replace"))
            links += (urljoin(page.as_uri(), link) for link in found)
    folders = {Path(unquote(urlsplit(link).path)).parent for link in links if link.startswith("file:")}
    shared = Path(os.path.commonpath(folders or [index]))
    return {shared} if index.parent in shared.parents else folders


def _circumstances() -> str:
    """It changes with the tools' variables and settings files, and when a tool is installed."""
    variables = sorted(item for item in os.environ.items() if item[0].upper().startswith(_SETTINGS))
    home, programs = Path.home(), search_path()
    named = [value for name, value in variables if name != "PATH" and value.startswith("/")]
    roots = dict.fromkeys(map(str, ("/etc", home, home / ".config", *named, *(folder.parent for folder in programs))))
    files = [*filter(os.path.isfile, named), *(f"{root}/{name}" for root in roots for name in _FILES)]
    stamps = []
    for path in (*map(str, programs), *files):
        with suppress(OSError):
            status = os.stat(path)  # noqa: PTH116
            stamps.append((path, status.st_ctime_ns, status.st_size))
    return hashlib.sha256(ascii((variables, stamps)).encode()).hexdigest()


def known_indexes(folder: Path, *, afresh: bool = False) -> Indexes:
    """Asking takes a second, so the answer is kept in `folder`."""
    key, file = _circumstances(), folder / "indexes.txt"
    with locked(file.with_suffix(".lock")):
        with suppress(OSError, ValueError):
            asked_with, _, answer = file.read_text().partition("\n")
            if not afresh and asked_with == key and 0 <= time.time() - file.stat().st_mtime < _FRESH_SECONDS:
                return Indexes.model_validate_json(answer)
        from orchestrator.sandbox.package_managers import ask_all

        indexes, is_whole = ask_all()
        write_atomically(file, f"{key}\n{indexes.model_dump_json()}")
        if not is_whole:  # Not dropped at once, or a tool that always hangs would hold up every step.
            os.utime(file, (time.time() - _FRESH_SECONDS + _ASK_AGAIN_SECONDS,) * 2)
        return indexes
