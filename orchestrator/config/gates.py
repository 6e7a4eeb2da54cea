"""A [[gates]] entry: a command, such as the tests, that a change must pass before it is reviewed."""

from collections.abc import Iterable
from typing import Annotated

from pydantic import StrictBool

from orchestrator.config.values import Command, Name, Seconds, Table, matching

_Folder = Annotated[
    str, matching(r"(?![/~])(?!(.*/)?\.\.(/|$))[^\0]+", 'give a folder of the repository, such as "web"')
]


class Gate(Table):
    name: Name
    run: Command
    paths: tuple[str, ...] = ()
    cwd: _Folder | None = None
    timeout: Seconds | None = None
    required: bool = True
    fix: StrictBool | Command = False
    """A command that formats the code, or true if `run` itself does."""
    guessed: bool = False
    """True if agent-flow detected this gate itself. Such a gate is skipped if it fails on the base too."""

    @property
    def formatter(self) -> str | None:
        return self.run if self.fix is True else self.fix or None

    def applies_to(self, changed: Iterable[str]) -> bool:
        from pathspec import GitIgnoreSpec

        return not self.paths or any(GitIgnoreSpec.from_lines(self.paths).match_files(changed))
