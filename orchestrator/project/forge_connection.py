"""A project's forge. All its threads share one, and so one back-off and one cache of pages."""

from __future__ import annotations

import threading
from typing import TYPE_CHECKING

from orchestrator.config.forge import ForgeConfig
from orchestrator.workspace.repository import Repository

if TYPE_CHECKING:
    from orchestrator.forges.base import Forge


class ForgeConnection:
    def __init__(self, repository: Repository) -> None:
        self.repository = repository
        self._open: tuple[ForgeConfig, Forge] | None = None
        self._earlier_tokens: tuple[str, ...] = ()
        self._lock = threading.Lock()

    def to(self, config: ForgeConfig) -> Forge:
        from orchestrator.forges.connect import open_forge

        with self._lock:
            if self._open is None or self._open[0] != config:
                self._earlier_tokens = tuple(set(self.tokens))
                self._open = (config, open_forge(config, self.repository))
            return self._open[1]

    @property
    def tokens(self) -> tuple[str, ...]:
        """Those that have been used. One from `gh` or a command is in no variable, so only this knows to mask it."""
        return self._earlier_tokens + (self._open[1].client.tokens_used if self._open else ())
