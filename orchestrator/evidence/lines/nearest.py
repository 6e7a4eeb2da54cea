"""Narrows a gate's command to the tests that are likeliest to notice a change."""

import posixpath
import re
import shlex
from collections.abc import Collection, Iterable, Sequence

from orchestrator.evidence import syntax
from orchestrator.review.risk.paths import has_test_name

_MOST_FILES = 30
_SHELL = re.compile(r"[;&|<>`$\n(]")
_AFFIXES = re.compile(r"^test_|([._](test|spec))?\.\w+$")
_PYTEST = re.compile(r"(^|[\s/])pytest(\s|$)")
_JAVASCRIPT_RUNNER = re.compile(r"(^|[\s/])(jest|vitest|mocha|node\s.*--test)(\s|$)")
_PACKAGE_SCRIPT = re.compile(r"(npm|pnpm|yarn)( run)? test")


def stopping_early(command: str) -> str:
    """One failure is all that an experiment needs. The other runners have no variable for this that is safe to set."""
    return f'export PYTEST_ADDOPTS="$PYTEST_ADDOPTS -x"; {command}'


def nearest_tests(changed: Collection[str], all_paths: Iterable[str]) -> list[str]:
    """Those that the change edits, and those named after a file that it edits."""
    stems = {_stem(path) for path in changed}
    tests = [path for path in all_paths if has_test_name(path) or (path in changed and path.endswith(".rs"))]
    return [path for path in tests if path in changed or _stem(path) in stems]


def _stem(path: str) -> str:
    return _AFFIXES.sub("", posixpath.basename(path)).lstrip("_")


def narrowed(command: str, folder: str | None, tests: Sequence[str]) -> str | None:
    """None if there is no known way. The result is a guess, so try it on the head before trusting a failure."""
    inside = [posixpath.relpath(path, folder or ".") for path in tests]
    by_language: dict[str | None, list[str]] = {}
    for path in inside[:_MOST_FILES]:
        if not path.startswith(("../", "-")):
            language = syntax.language_of(path)
            by_language.setdefault("javascript" if language in ("typescript", "tsx") else language, []).append(path)
    python, scripts = by_language.get("python"), by_language.get("javascript")
    if (go := by_language.get("go")) and re.search(r"\bgo test\b.* \./\.\.\.", command):
        packages = sorted({f"./{posixpath.dirname(path)}" for path in go})
        return command.replace(" ./...", f" {shlex.join(packages)}")
    if not _SHELL.search(command):
        if python and _PYTEST.search(command):
            return _with_files(command, python)
        if scripts and _JAVASCRIPT_RUNNER.search(command):
            return _with_files(command, scripts)
        if scripts and _PACKAGE_SCRIPT.fullmatch(command):
            return f"{command} {'-- ' * command.startswith('npm')}{shlex.join(scripts)}"
        if (rust := by_language.get("rust")) and command.startswith("cargo test") and " -- " not in command:
            targets = [f"--test={posixpath.basename(path)[:-3]}" for path in rust if posixpath.dirname(path) == "tests"]
            return f"{command} {shlex.join(targets or ['--lib'])}"
    if python and (names := [name for path in python if re.fullmatch(r"[\w.]+", name := posixpath.basename(path))]):
        return f"export PYTEST_ADDOPTS=\"$PYTEST_ADDOPTS -k '{' or '.join(names)}'\"; {command}"
    return None


def _with_files(command: str, files: Sequence[str]) -> str:
    """In place of the folders that hold them, if the command ends with any. Files elsewhere are not the gate's."""
    words, chosen = command.split(" "), []
    while held := [path for path in files if words[-1] == "." or path.startswith(f"{words[-1].rstrip('/')}/")]:
        words.pop()
        chosen += held
    return f"{' '.join(words)} {shlex.join(chosen or files)}"
