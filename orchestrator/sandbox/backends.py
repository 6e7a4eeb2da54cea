"""Chooses the sandbox back end that the config names."""

from pathlib import Path

from orchestrator.config.sandbox import SandboxConfig
from orchestrator.sandbox.backend import Sandbox, Unconfined
from orchestrator.sandbox.bubblewrap.backend import Bubblewrap
from orchestrator.workspace.repository import Repository


def open_sandbox(config: SandboxConfig, repository: Repository, all_state: Path) -> Sandbox:
    """`all_state` holds every repository's store and checkouts, which no step may see."""
    if config.backend == "none":
        return Unconfined()
    return Bubblewrap(config, repository.root, repository.object_folders, all_state)
