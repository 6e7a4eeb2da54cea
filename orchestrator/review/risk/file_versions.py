"""Reads a file as it was before and after an edit, and parses it as TOML, JSON or INI with its types checked."""

import configparser
import json
import re
import tomllib
from collections.abc import Callable
from typing import Literal

from orchestrator.domain.changes import Edit

Read = Callable[[Literal["base", "head"], str], str | None]
Table = dict[str, object]

UNPARSABLE = (ValueError, SyntaxError, configparser.Error, RecursionError, MemoryError)
"""What parsing raises for bad input. The last two are how the parsers refuse deep nesting."""


def before(edit: Edit, read: Read) -> str:
    return "" if edit.status == "added" else _normalized(read("base", edit.old_path or edit.path))


def after(edit: Edit, read: Read) -> str:
    return "" if edit.status == "deleted" else _normalized(read("head", edit.path))


def _normalized(text: str | None) -> str:
    return (text or "").removeprefix("\ufeff").replace("\r\n", "\n")


def from_toml(text: str) -> Table:
    return tomllib.loads(text)


def from_json(text: str) -> Table:
    return table(json.loads(text or "{}"))


def from_ini(text: str) -> Table:
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    # configparser takes quadratic time over a run of spaces within a line.
    parser.read_string(re.sub(r"(?<=\S)[^\S\n]+", " ", text))
    return {name: dict(parser[name]) for name in parser.sections()}


def table(value: object, *keys: str) -> Table:
    """The table under these keys; empty if there is none."""
    if value is None:
        return {}
    if not isinstance(value, dict):
        raise ValueError("expected a table")
    return table(value.get(keys[0]), *keys[1:]) if keys else value


def array(value: object) -> list[object]:
    if value is None:
        return []
    if not isinstance(value, list):
        raise ValueError("expected a list")
    return value
