"""Opens a project. This is the one place that asks whether it is on one machine or in a fleet."""

from pathlib import Path

from orchestrator.fleet.join import membership
from orchestrator.project.host import Host, SingleHost
from orchestrator.project.project import Project
from orchestrator.workspace.repository import Repository


def open_project(folder: Path) -> Project:
    """The project of the repository around this folder."""
    return Project(folder, _find_host)


def _find_host(repository: Repository, state: Path) -> Host:
    if (wanted := membership(repository.root, state)) is None:
        return SingleHost(repository, state)
    from orchestrator.fleet.host import FleetHost

    return FleetHost.join(wanted, repository, state)
