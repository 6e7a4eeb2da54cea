"""Reads pip's settings as pip does. `pip config list` takes ten times as long, since it loads nearly all of pip."""

import configparser
import os
from collections.abc import Iterator
from pathlib import Path

from orchestrator.domain.model import Model

Settings = dict[tuple[str, str], str]
"""By section and key. Variables are in the section `:env:`."""
ASK_INSTALL = """
import json, sys
from pip._internal.models.index import PyPI
from pip._internal.utils import appdirs
folders = {"shared": appdirs.site_config_dirs("pip"), "user": appdirs.user_config_dir("pip"), "prefix": sys.prefix}
print(json.dumps({"default_index": PyPI.simple_url, **folders}))
"""
"""For pip's own Python. It prints a `PipInstall`, unless a later pip has moved these names."""


class PipInstall(Model):
    default_index: str
    shared: tuple[Path, ...]
    user: Path
    prefix: Path

    def settings(self) -> Settings:
        """Raises ValueError for a file that pip would refuse too."""
        settings: Settings = {}
        for file in self._files():
            parser = configparser.RawConfigParser()
            try:
                parser.read(file, encoding="locale")
            except configparser.Error as error:
                raise ValueError(error) from None
            for section in parser.sections():
                settings |= {(section, _normal(key)): value for key, value in parser.items(section)}
        variables = ((name.removeprefix("PIP_"), value) for name, value in os.environ.items() if name[:4] == "PIP_")
        return settings | {(":env:", _normal(name)): value for name, value in variables}

    def _files(self) -> Iterator[Path]:
        """Each overrides those before it."""
        named = os.environ.get("PIP_CONFIG_FILE", "")
        if named == os.devnull:
            return
        # pip is asked in an empty folder, where a relative name leads to nothing.
        chosen = [Path(named)] if named.startswith("/") and Path(named).exists() else []
        users = [] if chosen else [Path.home() / ".pip", self.user]
        yield from (folder / "pip.conf" for folder in (*self.shared, *users, self.prefix) if folder.is_absolute())
        yield from chosen


def _normal(key: str) -> str:
    return key.lower().replace("_", "-").removeprefix("--")
