"""Guesses how a project installs its dependencies and runs its tests."""

import json
import re
import shlex
import tomllib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from orchestrator.config.files import read_text
from orchestrator.domain.errors import SetupError

_TEST_GROUPS = ("test", "tests", "testing", "dev")


@dataclass(frozen=True)
class Guess:
    test: str
    setup: str | None = None


def guess_tests(root: Path) -> Guess | None:
    for guesser in (_python, _node, _compiled, _make):
        if guess := guesser(root):
            return guess
    return None


def _text(path: Path) -> str:
    try:
        return read_text(path, 1024 * 1024, "unreadable")
    except SetupError:
        return ""


def _table(path: Path, parse: Callable[[str], Any]) -> dict[str, Any]:
    try:
        found = parse(_text(path))
    except ValueError:
        return {}
    return found if isinstance(found, dict) else {}


def _python(root: Path) -> Guess | None:
    patterns = ("test_*.py", "*_test.py", "tests/**/test_*.py", "test/**/test_*.py", "*/tests/test_*.py")
    first = next((path for pattern in patterns for path in sorted(root.glob(pattern))), None)
    pyproject = _table(root / "pyproject.toml", tomllib.loads)
    uses_pytest = "pytest" in pyproject.get("tool", {}) or any(
        (root / name).exists() for name in ("pytest.ini", "conftest.py", "tests/conftest.py")
    )
    if not (first or uses_pytest):
        return None
    runner = "pytest -q"
    if first and not uses_pytest and "unittest.TestCase" in _text(first) and "pytest" not in _text(first):
        flat = first.parent == root or (first.parent / "__init__.py").exists()
        runner = "unittest" if flat else f"unittest discover -s {shlex.quote(str(first.parent.relative_to(root)))}"
    if (root / "uv.lock").exists():
        return Guess(f"uv run --frozen python -m {runner}", "uv sync --frozen --all-extras")
    if (root / "poetry.lock").exists():
        return Guess(f"poetry run python -m {runner}", "poetry install")
    if packages := _pip_arguments(root, pyproject):
        packages += ["pytest"] if runner.startswith("pytest") else []
        setup = f"python3 -m venv .venv && .venv/bin/pip install -q {shlex.join(packages)}"
        return Guess(f".venv/bin/python -m {runner}", setup)
    return Guess(f"python3 -m {runner}")


def _pip_arguments(root: Path, pyproject: dict[str, Any]) -> list[str]:
    names = ("requirements.txt", "requirements-dev.txt", "requirements-test.txt")
    arguments = [word for name in names if (root / name).exists() for word in ("-r", name)]
    project = pyproject.get("project", {})
    extras = [name for name in _TEST_GROUPS if name in project.get("optional-dependencies", {})]
    installable = "project" in pyproject or (root / "setup.py").exists()
    if installable and (extras or project.get("dependencies") or (root / "src").is_dir() or not project):
        arguments += ["-e", f".[{extras[0]}]" if extras else "."]
    groups = pyproject.get("dependency-groups", {})
    group: list[object] = next((groups[name] for name in _TEST_GROUPS if name in groups), [])
    return arguments + [entry for entry in group if isinstance(entry, str)]


def _node(root: Path) -> Guess | None:
    package = _table(root / "package.json", json.loads)
    scripts = package.get("scripts")
    if not isinstance(scripts, dict) or "no test specified" in str(scripts.get("test", "no test specified")):
        return None
    for lockfile, tool in (("pnpm-lock.yaml", "pnpm"), ("yarn.lock", "yarn")):
        if (root / lockfile).exists():
            return Guess(f"{tool} test", f"{tool} install --frozen-lockfile")
    if (root / "package-lock.json").exists():
        return Guess("npm test", "npm ci")
    has_dependencies = package.get("dependencies") or package.get("devDependencies")
    return Guess("npm test", "npm install --no-package-lock" if has_dependencies else None)


def _compiled(root: Path) -> Guess | None:
    guesses = {
        "Cargo.toml": Guess("cargo test", "cargo fetch"),
        "go.mod": Guess("go test ./...", "go mod download"),
        "pom.xml": Guess("mvn -q test"),
        "gradlew": Guess("./gradlew test"),
    }
    return next((guess for name, guess in guesses.items() if (root / name).exists()), None)


def _make(root: Path) -> Guess | None:
    return Guess("make test") if re.search(r"^test\s*:(?!=)", _text(root / "Makefile"), re.MULTILINE) else None
