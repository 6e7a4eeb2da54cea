"""What detection finds: the parts of a config that make a project build."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from orchestrator.config.gates import Gate


@dataclass(frozen=True)
class Build:
    test: str | None = None
    setup: str | None = None
    checks: tuple[Gate, ...] = ()
    """The other gates: linters, type checkers and the tests of further languages."""
    needs: tuple[str, ...] = ()
    """Programs that the setup and the tests expect on PATH."""
    tools: Mapping[str, str] = field(default_factory=dict)
    """The command for each tool that the setup installs."""
    hosts: tuple[str, ...] = ()
    """Those that the project's own settings fetch packages or hooks from."""
    read: tuple[str, ...] = ()
    """Repositories of hooks that are on disk."""
    notes: tuple[str, ...] = ()
    """What the operator should be told."""

    @property
    def gates(self) -> tuple[Gate, ...]:
        """The tests come first, since evidence takes any earlier gate for a build that it must repeat."""
        return (Gate(name="tests", run=self.test), *self.checks) if self.test else self.checks


def check(name: str, run: str, fix: str | None = None) -> Gate:
    """Many projects do not pass a linter that they have set up, and that must not stop every task."""
    return Gate(name=name, run=run, fix=fix or False, tests=False, guessed=True)


def hosts_of(urls: Iterable[object]) -> tuple[str, ...]:
    """Each with its port, and without any user or password."""
    found = (re.match(r"https?://(?:[^/]*@)?(\w[\w.-]*(?::\d{1,5})?)(/|$)", str(url).lower(), re.ASCII) for url in urls)
    return tuple(dict.fromkeys(host[1] for host in found if host))


def in_turn(*commands: str | None) -> str | None:
    return " && ".join(filter(None, commands)) or None
