"""The keys that say what a step runs in."""

from typing import Literal

from orchestrator.config.values import Command, HostPath, Table, Variable


class WorkspaceConfig(Table):
    setup: Command | None = None


class SandboxConfig(Table):
    backend: Literal["bwrap", "none"] = "bwrap"
    read: tuple[HostPath, ...] = ()
    write: tuple[HostPath, ...] = ()
    hosts: tuple[str, ...] = ()
    env: tuple[Variable, ...] = ()
