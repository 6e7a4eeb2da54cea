"""A [[gates]] entry: a command, such as the tests, that a change must pass before it is reviewed."""

import re
from collections.abc import Iterable
from typing import Annotated

from pydantic import Field, StrictBool

from orchestrator.config.values import Command, Name, Seconds, Table, matching

BASE_REF = "agent-flow/base"
"""In every checkout, git knows the change's base by this name."""
BUILD_FOLDER = ".agent-flow-build"
"""In every checkout, git ignores this folder."""

_Folder = Annotated[
    str, matching(r"(?![/~])(?!(.*/)?\.\.(/|$))[^\0]+", 'give a folder of the repository, such as "web"')
]
_TESTS = re.compile(
    r"(?<![a-z])((py|unit|doc|nex|vi|c|run|go)?tests?|gotestsum|tox|nox|nose2?|jest|mocha|ava|tap|karma|jasmine"
    r"|playwright|cypress|r?specs?|phpunit|bats|e2e)(?![a-z])|\b(mvnw? .*verify|gradlew? .*check|make check)(?!\S)"
)
_LINTERS = re.compile(
    r"(?<![a-z])(\w*lint\w*|ruff|flake8|mypy|pyright|black|isort|prettier|biome|tsc|clippy|vet|\w*fmt|format\w*"
    r"|type-?check|shellcheck|codespell)(?![a-z])"
)
_SHELL_TEST = re.compile(r"^\W*test\s")


class Gate(Table):
    name: Name
    run: Command
    paths: tuple[str, ...] = ()
    cwd: _Folder | None = None
    timeout: Seconds | None = None
    required: bool = True
    fix: StrictBool | Command = False
    """A command that formats the code, or true if `run` itself does."""
    tests: StrictBool | None = Field(None, repr=False)  # The repr names runs, which an upgrade must find again.
    """Whether it runs tests. By default that is judged from its name and command."""
    guessed: bool = False
    """True if agent-flow detected this gate itself. Such a gate is skipped if it fails on the base too."""

    @property
    def formatter(self) -> str | None:
        return self.run if self.fix is True else self.fix or None

    @property
    def runs_tests(self) -> bool:
        """`ruff check src tests` only names a folder, and `test -e file` is the shell's."""
        if self.tests is not None:
            return self.tests
        parts = [self.name, *(part for part in re.split(r"[;&|\n]", self.run) if not _SHELL_TEST.match(part))]
        return any(_TESTS.search(part) and not _only_lints(part) for part in map(str.lower, parts))

    def applies_to(self, changed: Iterable[str]) -> bool:
        return not self.paths or any(self.watched(changed))

    def watched(self, paths: Iterable[str]) -> Iterable[str]:
        """Those of the paths whose change makes it run."""
        from pathspec import GitIgnoreSpec

        return map(str, GitIgnoreSpec.from_lines(self.paths).match_files(paths)) if self.paths else paths


def _only_lints(command: str) -> bool:
    """`tox -e lint` does, and `make lint test` does not."""
    command = re.sub(r"\b(tox -e|nox -s|test:)\s*(?=[\w-]+\s*$)", "", command)
    linter, tests = _LINTERS.search(command), _TESTS.search(command)
    if linter is None or tests is None:
        return linter is not None
    return linter.start() < tests.start() and not re.match(r"\s*(make|just|task) ", command)
