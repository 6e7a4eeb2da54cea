"""The port of `serve --all`, and which repositories are behind it. The web server is loaded when somebody connects."""

from __future__ import annotations

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

import anyio

from orchestrator.config.loading import load_machine_config
from orchestrator.console.listener import Listener
from orchestrator.machine.repositories import Listed
from orchestrator.project.project import Project

if TYPE_CHECKING:
    from starlette.types import ASGIApp


@dataclass
class RepositoryConsole:
    """To one repository's daemon, this is its console. Its pages are there for as long as `serve` runs."""

    machine: MachineListener
    entry: Listed
    project: Project
    closing: anyio.Event = field(init=False)
    being_read: threading.Lock = field(default_factory=threading.Lock)
    """Held while the front page reads it, so that one which hangs takes one thread and no more."""
    overdue: bool = False
    """Whether that reading has been given up on."""

    def open(self) -> str | None:
        return self.machine.url and f"{self.machine.url}/r/{self.entry.name}"

    async def serve(self) -> None:
        self.closing = anyio.Event()
        self.machine.served[self.entry.name] = self
        try:
            await anyio.sleep_forever()
        finally:
            del self.machine.served[self.entry.name]
            self.closing.set()


class MachineListener(Listener):
    def __init__(self, announce: Callable[[str], None]) -> None:
        super().__init__(lambda: load_machine_config("console").console, announce)
        self.served: dict[str, RepositoryConsole] = {}

    def load(self) -> Callable[[anyio.Event], ASGIApp]:
        from orchestrator.console.machine_app import MachineApplication

        return partial(MachineApplication, self.served, self.config_at_start.public_url)
