"""The linters and type checkers that a Python project has settings for."""

import re
import shlex
from collections.abc import Mapping
from typing import Any

from orchestrator.config.detection.build import check
from orchestrator.config.detection.project_files import ProjectFiles, is_installed, table
from orchestrator.config.gates import Gate


def configured(files: ProjectFiles) -> set[str]:
    return {command.split()[0] for command in _commands(files).values()}


def checks(files: ProjectFiles, tools: Mapping[str, str]) -> tuple[Gate, ...]:
    """A gate for each that is among the installed `tools` or on PATH."""
    found = ((name, *command.partition(" ")) for name, command in _commands(files).items())
    return tuple(
        check(name, tools.get(tool, tool) + space + arguments)
        for name, tool, space, arguments in found
        if tool in tools or is_installed(tool)
    )


def _commands(files: ProjectFiles) -> dict[str, str]:
    """By the gate's name."""
    tool, commands = table(files.pyproject, "tool"), {}
    if (ruff_file := files.first(".ruff.toml", "ruff.toml")) or "ruff" in tool:
        commands["ruff"] = "ruff check --no-fix ."  # With `fix = true` in its settings, it would mend and pass.
        settings = files.toml(ruff_file) if ruff_file else table(tool, "ruff")
        if "format" in settings or files.ci_runs("ruff format"):
            commands["ruff-format"] = "ruff format --check ."
    if "black" in tool:
        commands["black"] = "black --check ."
    if (flake8 := _section(files, "flake8", ".flake8", "setup.cfg", "tox.ini")) is not None:
        # The option replaces the project's own setting, and flake8 would otherwise read the installed packages.
        own = re.findall(r"[^\s,]+", re.sub("#.*", "", flake8.get("extend-exclude", flake8.get("extend_exclude", ""))))
        commands["flake8"] = shlex.join(["flake8", "--extend-exclude", ",".join([*own, ".venv"])])
    mypy = _section(files, "mypy", "mypy.ini", ".mypy.ini", "setup.cfg")
    if mypy is not None or "mypy" in tool:
        names_files = (mypy or table(tool, "mypy")).keys() & {"files", "packages", "modules"}
        commands["mypy"] = "mypy" if names_files else "mypy src" if files.has("src") else "mypy ."
    if "pyright" in tool or files.has("pyrightconfig.json"):
        commands["pyright"] = "pyright"
    return commands


def _section(files: ProjectFiles, name: str, *places: str) -> dict[str, Any] | None:
    return next((sections[name] for sections in map(files.ini, places) if name in sections), None)
