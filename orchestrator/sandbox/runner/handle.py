"""The runner's side of a sandbox back end."""

import importlib
from abc import ABC, abstractmethod
from contextlib import ExitStack
from typing import Literal, NamedTuple

from orchestrator.sandbox.runner.processes import Child, Command
from orchestrator.sandbox.runner.proxy import Proxy


class ResourceLimits(NamedTuple):
    memory: int | None
    processes: int | None


class SandboxHandle(ABC):
    """One running sandbox. A subclass is loaded in the runner, so its module may use only the standard library."""

    def __init__(self, limits: ResourceLimits) -> None:
        self.limits = limits
        self.cleanup = ExitStack()
        """The runner closes this once every process of the sandbox has ended."""

    @abstractmethod
    def start(self, command: Command, proxy: Proxy) -> Child:
        """Start the command that `Sandbox.wrap` made, and serve the proxy where the program can reach it.

        The program must not run before the proxy listens. On failure, end what was started and raise OSError.
        """

    def exceeded_limit(self) -> Literal["memory", "processes"] | None:
        """The limit that the sandbox's processes together are over. If any is set, the runner asks this often."""
        return None


def load_handle(name: str, limits: ResourceLimits) -> SandboxHandle:
    """`name` is `module:Class`, as in `Sandbox.handle`."""
    module, _, class_name = name.partition(":")
    handle: SandboxHandle = getattr(importlib.import_module(module), class_name)(limits)
    return handle
