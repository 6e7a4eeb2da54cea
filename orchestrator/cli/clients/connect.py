"""Chooses where a command runs. Every start loads this file, so its imports are lazy."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from orchestrator.cli.clients.base import Client
    from orchestrator.project.project import Project


def current_project() -> Project:
    """The repository that holds the working directory."""
    from orchestrator.bootstrap import open_project

    return open_project(Path.cwd())


def connect(remote: str | None) -> Client:
    """A client for the daemon at the address given with `--remote`, or else for the repository here."""
    if remote is None:
        from orchestrator.cli.clients.local import LocalClient

        return LocalClient(current_project())
    from orchestrator.cli.clients.remote import RemoteClient

    return RemoteClient(remote)
