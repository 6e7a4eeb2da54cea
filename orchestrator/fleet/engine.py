"""The fleet's engine: what `serve`, `worker` and `run` use in place of one machine's."""

from collections.abc import Callable
from functools import partial

from orchestrator.config.settings import Config
from orchestrator.destinations.table import Destinations
from orchestrator.doctor import preflight
from orchestrator.doctor.commits import require_signing_key
from orchestrator.fleet.destination import SharedBranch
from orchestrator.fleet.foreground import ForegroundPlacer
from orchestrator.fleet.host import FleetHost
from orchestrator.project.project import Project
from orchestrator.project.service import service
from orchestrator.supervisor.dispatcher import Dispatcher
from orchestrator.supervisor.placer import LocalPlacer


@service
class FleetEngine:
    project: Project
    fleet: FleetHost

    def require_ready(self, config: Config) -> None:
        preflight.require_ready_to_join(self.project, config)
        require_signing_key(self.project, config)

    def dispatcher(self, *, retries: bool, is_worker: bool, poll_now: Callable[[], None]) -> Dispatcher:
        from orchestrator.fleet.worker import WorkerDispatcher  # Only a daemon needs Procrastinate.

        return WorkerDispatcher(
            self.project, self._destinations(), self.fleet, retries=retries, follows_base=is_worker, poll_now=poll_now
        )

    def foreground_placer(self) -> LocalPlacer:
        return ForegroundPlacer(self.project, self._destinations(), self.fleet)

    def _destinations(self) -> Destinations:
        return Destinations(self.project, partial(SharedBranch, self.project, self.fleet))
