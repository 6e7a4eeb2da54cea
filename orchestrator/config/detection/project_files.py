"""Reads a project's own files. One that is missing, too large or broken counts as empty."""

import configparser
import json
import re
import shutil
import tomllib
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from orchestrator.config.files import read_text
from orchestrator.domain.errors import SetupError

_MAX_BYTES = 8 * 1024 * 1024
_PIPELINES = (
    ".github/workflows/*.y*ml", ".gitea/workflows/*.y*ml", ".forgejo/workflows/*.y*ml", ".gitlab-ci.yml",
    ".circleci/config.yml", ".travis.yml", "azure-pipelines.yml",
)  # fmt: skip


@dataclass(frozen=True)
class ProjectFiles:
    root: Path
    problems: dict[str, str] = field(default_factory=dict)
    """Why each file that was wanted could not be read."""

    def has(self, *patterns: str) -> bool:
        return self.first(*patterns) is not None

    def first(self, *patterns: str) -> str | None:
        return next((name for pattern in patterns for name in self.matching(pattern)), None)

    def matching(self, pattern: str) -> list[str]:
        return sorted(str(path.relative_to(self.root)) for path in self.root.glob(pattern))

    def text(self, name: str) -> str:
        try:
            text = read_text(self.root / name, _MAX_BYTES, "unreadable") if (self.root / name).is_file() else ""
        except SetupError as error:
            self.problems[name] = error.message
            return ""
        return re.sub(r"\r\n?", "\n", text)

    def code(self, *patterns: str) -> str:
        """The text of all these files, less the lines that are commented out with `#`."""
        texts = (self.text(name) for pattern in patterns for name in self.matching(pattern))
        return re.sub(r"(?m)^[ \t]*#.*", "", "\n".join(texts))

    def toml(self, name: str) -> dict[str, Any]:
        return self._parsed(name, tomllib.loads)

    def json(self, name: str) -> dict[str, Any]:
        return self._parsed(name, json.loads)

    def ini(self, name: str) -> dict[str, Any]:
        return self._parsed(name, _ini)

    def yaml(self, name: str) -> dict[str, Any]:
        return self._parsed(name, _yaml)

    def _parsed(self, name: str, parse: Callable[[str], object]) -> dict[str, Any]:
        try:
            return table(parse(text)) if (text := self.text(name)) else {}
        except (ValueError, RecursionError, configparser.Error) as error:
            # The parser's own message may quote a line that holds a password.
            line = re.search(r"\bline:? +(\d+)", str(error))
            self.problems[name] = f"{name} is not valid{f' near line {line[1]}' if line else ''}, so it was ignored."
            return {}

    @cached_property
    def pyproject(self) -> dict[str, Any]:
        return self.toml("pyproject.toml")

    @cached_property
    def _pipelines(self) -> str:
        return self.code(*_PIPELINES)

    def ci_runs(self, pattern: str) -> bool:
        """A project's CI is the best word on what its maintainers run."""
        return bool(re.search(rf"(?<![\w-])(?:{pattern})(?![\w:-])", self._pipelines))


def is_installed(program: str) -> bool:
    return shutil.which(program) is not None


def table(value: object, *keys: str) -> dict[str, Any]:
    """The table under these keys. It is empty if something else is there."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}


def items(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def _ini(text: str) -> dict[str, dict[str, str]]:
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    parser.read_string(text)
    return {name: dict(section) for name, section in parser.items()}


def _yaml(text: str) -> object:
    import yaml

    try:
        return yaml.safe_load(text)
    except yaml.YAMLError as error:
        raise ValueError(str(error)) from None
