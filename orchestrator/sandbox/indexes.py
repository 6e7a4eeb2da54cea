"""The package indexes that the user's own tools are set to use."""

import os
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path
from urllib.parse import unquote, urljoin, urlsplit

from orchestrator.domain.model import Model
from orchestrator.sandbox.runner.routes import Target

_SAMPLED_PAGES = 20


class Indexes(Model):
    urls: tuple[str, ...] = ()
    listings: tuple[str, ...] = ()
    """Pages whose links show which other hosts an index keeps its files on."""
    folders: tuple[Path, ...] = ()
    """Indexes and certificates that are on disk."""
    home_files: Mapping[str, str] = {}
    """Settings files for a step's HOME, which point the tools there to the same indexes."""
    variables: Mapping[str, str] = {}
    """The same, for tools that read no settings file."""

    @classmethod
    def at(cls, places: Iterable[str], home_files: Mapping[str, str], listings: Iterable[str] = ()) -> "Indexes":
        """Sort `places`, which are URLs and paths, into the hosts to allow and the folders to show."""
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
            variables={**self.variables, **other.variables},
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
