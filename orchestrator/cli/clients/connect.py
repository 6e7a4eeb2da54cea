"""Chooses where a command runs. Every start loads this file, so its imports are lazy."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from orchestrator.cli.clients.base import Client
    from orchestrator.cli.clients.local import LocalClient
    from orchestrator.project.project import Project

_GIVEN: ContextVar[LocalClient | None] = ContextVar("given_client", default=None)


@contextmanager
def connected_to(client: LocalClient) -> Iterator[None]:
    """Commands in this block use this client and its repository, whatever the working directory."""
    token = _GIVEN.set(client)
    try:
        yield
    finally:
        _GIVEN.reset(token)


def current_project() -> Project:
    """The repository that holds the working directory."""
    from orchestrator.bootstrap import open_project

    return given.project if (given := _GIVEN.get()) else open_project(Path.cwd())


def connect(remote: str | None) -> Client:
    """A client for the daemon at the address given with `--remote`, or else for the repository here."""
    if remote is None:
        from orchestrator.cli.clients.local import LocalClient

        return _GIVEN.get() or LocalClient(current_project())
    from orchestrator.cli.clients.remote import RemoteClient

    return RemoteClient(remote)
