"""Chooses where a command runs. Every start loads this file, so its imports are lazy."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from orchestrator.cli.clients.base import Controls
    from orchestrator.project.project import Project


def current_project() -> Project:
    from orchestrator.bootstrap import open_project

    return open_project(Path.cwd())


def connect(remote: str | None) -> Controls:
    if remote is None:
        from orchestrator.cli.clients.local import Local

        return Local(current_project())
    from orchestrator.cli.clients.remote import Remote

    return Remote(remote)
