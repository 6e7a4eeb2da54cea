"""The engine is what gets steps run: this process alone, or a fleet's workers. bootstrap.py chooses it."""

from collections.abc import Callable
from typing import Protocol

from orchestrator.config.settings import Config
from orchestrator.doctor import preflight
from orchestrator.doctor.commits import require_signing_key
from orchestrator.project.project import Project
from orchestrator.project.service import service
from orchestrator.supervisor.dispatcher import Dispatcher, LocalDispatcher
from orchestrator.supervisor.placer import LocalPlacer
from orchestrator.supervisor.scheduler import Scheduler

_LONGEST_SLEEP_SECONDS = 60
"""In case the clock jumps or a file's change goes unreported."""
_RETRY_SECONDS = 15


class Engine(Protocol):
    @property
    def project(self) -> Project: ...

    def require_ready(self, config: Config) -> None:
        """Raises SetupError if a daemon could not work here with this config."""

    def dispatcher(self, *, retries: bool, is_worker: bool, poll_now: Callable[[], None]) -> Dispatcher:
        """For a daemon. Unless it `retries`, trouble with the store or the disk ends it."""

    def foreground_placer(self) -> LocalPlacer:
        """For a command that runs one task's steps itself."""


@service
class LocalEngine:
    project: Project

    def require_ready(self, config: Config) -> None:
        preflight.require_ready(self.project, config)
        require_signing_key(self.project, config)

    def dispatcher(self, *, retries: bool, is_worker: bool, poll_now: Callable[[], None]) -> Dispatcher:
        placer, retry_after = LocalPlacer(self.project), _RETRY_SECONDS if retries else None
        return LocalDispatcher(Scheduler(placer), placer, longest_sleep=_LONGEST_SLEEP_SECONDS, retry_after=retry_after)

    def foreground_placer(self) -> LocalPlacer:
        return LocalPlacer(self.project)
