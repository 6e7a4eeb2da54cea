"""The [workspace] and [sandbox] tables: what a checkout is set up with, and what a step can reach."""

import sys
from typing import Annotated, Literal

from pydantic import ByteSize, Field

from orchestrator.config.values import Command, Count, Host, HostPath, Name, Seconds, Table, Variable, matching

_Pattern = Annotated[
    str,
    matching(
        r"(?![/~]|[./]*$)(?!(.*/)?\.(\.|git|agent-flow)(/|$))(?!.*(\*\*[^/]|[^/]\*\*))[^\0]+",
        'give a path or glob inside the repository, such as "config/local.json"',
    ),
]


class Service(Table):
    name: Name
    run: Command
    ready: Command = "true"
    """A command that succeeds once the service can be used."""
    timeout: Seconds = 60


class WorkspaceConfig(Table):
    setup: Command | None = None
    services: tuple[Service, ...] = ()
    copies: tuple[_Pattern, ...] = Field(default=(), alias="copy")
    submodules: bool = True


class SandboxConfig(Table):
    backend: Literal["bwrap", "srt", "none"] = "srt" if sys.platform == "darwin" else "bwrap"
    read: tuple[HostPath, ...] = ()
    write: tuple[HostPath, ...] = ()
    hosts: tuple[Host, ...] = ()
    env: tuple[Variable, ...] = ()
    memory: Annotated[ByteSize, Field(ge=16 * 2**20)] | None = None
    processes: Count | None = None
