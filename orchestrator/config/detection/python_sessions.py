"""tox and nox, which make their own environments. Only the Python on PATH is used, not the project's whole matrix."""

import ast
import re
from collections.abc import Iterator

from orchestrator.config.detection import python_linters
from orchestrator.config.detection.build import Build, check, in_turn
from orchestrator.config.detection.project_files import ProjectFiles, is_installed, table

_CHECKS = ("lint", "style", "ruff", "flake8", "mypy", "pyright", "type", "types", "typing", "typecheck")
_FOR_SOME_ENVIRONMENTS = re.compile(r"[\w!{},.-]+:\s")


def detect(files: ProjectFiles) -> Build | None:
    return _tox(files) or _nox(files)


def _program(name: str) -> tuple[str | None, str]:
    """The command that installs it, unless it is on PATH, and the one that runs it."""
    if is_installed(name):
        return None, name
    return f"python3 -m venv .venv && .venv/bin/pip install -q {name}", f".venv/bin/{name}"


def _tox(files: ProjectFiles) -> Build | None:
    listed, commands = _tox_ini(files) or _tox_toml(files) or ("", {})
    # If every command is for some other environment, `tox -e py` runs nothing and passes.
    lines = (commands.get("py") or commands.get("", "")).split("\n")
    if all(_FOR_SOME_ENVIRONMENTS.match(line) for line in lines if line.strip()):
        return None
    install, tox = _program("tox")
    names = [
        name
        for name in _CHECKS
        if name in commands and "pre-commit" not in commands[name]
        if name in re.findall(r"[\w-]+", listed) or files.ci_runs(rf"tox\b.*\b{name}")
    ]
    return Build(
        test=f"{tox} -e py",
        setup=in_turn(install, f"{tox} -e py --notest"),
        checks=tuple(check(name, f"{tox} -e {name}") for name in names) or python_linters.checks(files, {}),
    )


def _tox_ini(files: ProjectFiles) -> tuple[str, dict[str, str]] | None:
    """The default environments, and each one's commands. Those that all share are under the empty name."""
    sections = files.ini("tox.ini") or files.ini("setup.cfg")
    commands = {
        name.partition(":")[2]: section.get("commands", "")
        for name, section in sections.items()
        if name.partition(":")[0] == "testenv"
    }
    core = sections.get("tox") or sections.get("tox:tox") or {}
    return (core.get("envlist") or core.get("env_list", ""), commands) if commands else None


def _tox_toml(files: ProjectFiles) -> tuple[str, dict[str, str]] | None:
    settings = table(files.pyproject, "tool", "tox") or files.toml("tox.toml")
    environments = {"": settings.get("env_run_base"), **table(settings, "env")}
    commands = {name: str(table(values).get("commands") or "") for name, values in environments.items()}
    return (str(settings.get("env_list")), commands) if settings else None


def _nox(files: ProjectFiles) -> Build | None:
    sessions = dict(_nox_sessions(files.text("noxfile.py")))
    tests = next((name for name in ("tests", "test", "unit", "pytest") if name in sessions), None)
    if tests is None:
        return None
    install, nox = _program("nox")
    run = f"{nox} --force-python python3 -r -s"
    names = [name for name in _CHECKS if name in sessions and not re.search("pre.commit", sessions[name])]
    return Build(
        test=f"{run} {tests}",
        setup=in_turn(install, f"{run} {tests} --install-only"),
        checks=tuple(check(name, f"{run} {name}") for name in names) or python_linters.checks(files, {}),
    )


def _nox_sessions(source: str) -> Iterator[tuple[str, str]]:
    """Each session's name and code."""
    try:
        functions = [node for node in ast.parse(source).body if isinstance(node, ast.FunctionDef)]
    except (SyntaxError, ValueError, RecursionError):
        return
    for function in functions:
        for decorator in map(ast.unparse, function.decorator_list):
            if re.match(r"(\w+\.)?session\b", decorator):
                named = re.search(r"\bname='(.*?)'", decorator)
                yield named[1] if named else function.name, ast.unparse(function)
