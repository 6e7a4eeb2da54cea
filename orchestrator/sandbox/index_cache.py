"""Keeps the package managers' answers on disk, because asking them takes about a second."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

from orchestrator import clock
from orchestrator.sandbox.indexes import Indexes
from orchestrator.sandbox.package_managers import USER_SETTINGS, ask_all
from orchestrator.sandbox.toolchain import search_path
from orchestrator.workspace.files import locked, write_atomically

_FRESH_SECONDS = 6 * 3600
_ASK_AGAIN_SECONDS = 300
_VARIABLE_PREFIXES = (
    "PATH",
    "HOME",
    "XDG_",
    "PIP_",
    "PYENV_",
    "UV_",
    "NPM_",
    "YARN_",
    "COREPACK_",
    "CARGO_",
    "GO",
    "CONDA",
    "MAMBA",
)
_SETTINGS_FILES = (
    "pip.conf", "pip/pip.conf", "xdg/pip/pip.conf", ".pip/pip.conf", "uv/uv.toml", "npmrc", ".npmrc", "etc/npmrc",
    ".yarnrc", ".yarnrc.yml", ".cargo/config.toml", "config.toml", "go/env", "go.env", ".condarc", "conda/.condarc",
    ".conda/.condarc", ".mambarc", "version",
)  # fmt: skip
"""Where the tools keep their settings, under a home, /etc or an install."""


def _settings_digest() -> str:
    """A digest that changes with the tools' variables and settings files, the tools installed, and what we ask."""
    variables = sorted(item for item in os.environ.items() if item[0].upper().startswith(_VARIABLE_PREFIXES))
    home, programs = Path.home(), search_path()
    named = [value for name, value in variables if name != "PATH" and value.startswith("/")]
    usual = ("/etc", home, home / ".config", home / USER_SETTINGS)
    roots = dict.fromkeys(map(str, (*usual, *named, *(folder.parent for folder in programs))))
    files = [*filter(os.path.isfile, named), *(f"{root}/{name}" for root in roots for name in _SETTINGS_FILES)]
    stamps = []
    for path in (*map(str, programs), *files):
        with suppress(OSError):
            status = os.stat(path)  # noqa: PTH116
            stamps.append((path, status.st_ctime_ns, status.st_size))
    return hashlib.sha256(ascii((variables, stamps, *Indexes.model_fields)).encode()).hexdigest()


def known_indexes(folder: Path, *, afresh: bool = False) -> Indexes:
    """The indexes that this machine uses. The cache is kept in `folder`, and `afresh` bypasses it."""
    key, file = _settings_digest(), folder / "indexes.txt"
    with locked(file.with_suffix(".lock")):
        with suppress(OSError, ValueError):
            asked_with, _, answer = file.read_text().partition("\n")
            if not afresh and asked_with == key and 0 <= clock.real_now() - file.stat().st_mtime < _FRESH_SECONDS:
                return Indexes.model_validate_json(answer)
        indexes, all_answered = ask_all()
        write_atomically(file, f"{key}\n{indexes.model_dump_json()}")
        if not all_answered:
            # Backdate the file so that it expires soon. If it were not kept at all, a tool that always hangs would
            # hold up every step.
            os.utime(file, (clock.real_now() - _FRESH_SECONDS + _ASK_AGAIN_SECONDS,) * 2)
        return indexes
