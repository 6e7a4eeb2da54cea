"""Opens a project. This is the one place that asks whether it is on one machine or in a fleet.

The imports are late so that a command loads the fleet and the supervisor only if it uses them.
"""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from orchestrator.fleet.join import membership
from orchestrator.project.host import Host, SingleHost
from orchestrator.project.project import Project
from orchestrator.workspace.repository import Repository

if TYPE_CHECKING:
    from orchestrator.machine.repositories import Listed
    from orchestrator.supervisor.engine import Engine


def open_project(folder: Path) -> Project:
    """The project of the repository around this folder."""
    return Project(folder, _find_host)


def open_listed(entry: Listed) -> Project:
    """Raises SetupError if it is no longer where it was listed."""
    return open_project(entry.find().root)


def engine_of(project: Project) -> Engine:
    if isinstance(project.host, SingleHost):
        from orchestrator.supervisor.engine import LocalEngine

        return LocalEngine(project)
    from orchestrator.fleet.engine import FleetEngine
    from orchestrator.fleet.host import FleetHost

    assert isinstance(project.host, FleetHost)
    return FleetEngine(project, project.host)


def _find_host(repository: Repository, state: Path) -> Host:
    if (wanted := membership(repository, state)) is None:
        return SingleHost(repository, state)
    from orchestrator.fleet.host import FleetHost

    return FleetHost.join(wanted, repository, state)
