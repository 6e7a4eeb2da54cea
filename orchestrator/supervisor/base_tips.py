"""Where the base is, for the tasks that wait for it to be mended."""

from contextlib import suppress

from orchestrator.destinations.table import Destinations
from orchestrator.domain.errors import FlowError
from orchestrator.domain.tasks import Task
from orchestrator.project.project import Project
from orchestrator.workspace.remotes import tracking_ref


class BaseTips:
    def __init__(self, project: Project, destinations: Destinations) -> None:
        self.project, self._destinations = project, destinations
        self._tips: dict[tuple[str, bool], tuple[float, str | None]] = {}
        self._fetched_at: dict[str, float] = {}

    def tip(self, task: Task, now: float) -> str | None:
        """It is asked once in each tick, and a forge no more often than it is polled. None if it cannot be had."""
        key = (task.base_branch, task.on_forge)
        if self._tips.get(key, (0, None))[0] != now:
            self._tips[key] = (now, self._read(task, now))
        return self._tips[key][1]

    def _read(self, task: Task, now: float) -> str | None:
        with suppress(FlowError):
            if task.on_forge and now < self._fetched_at.get(task.base_branch, 0) + self.project.forge_config().poll:
                return self.project.repository.resolve(tracking_ref(f"refs/heads/{task.base_branch}"))
            self._fetched_at[task.base_branch] = now
            return self._destinations.of(task).base_tip()
        return None
