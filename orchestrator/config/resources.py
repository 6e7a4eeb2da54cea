"""The folders that ship with agent-flow."""

from pathlib import Path
from typing import Literal

_PACKAGE = Path(__file__).resolve().parent.parent


def shipped(name: Literal["roles", "schemas", "config"]) -> Path:
    """A wheel holds them inside the package; a checkout has them at its top."""
    installed = _PACKAGE / "_data" / name
    return installed if installed.is_dir() else _PACKAGE.parent / name
