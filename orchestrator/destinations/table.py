"""Chooses a task's destination."""

from collections.abc import Callable
from functools import partial
from typing import Self

from orchestrator.destinations.base import Destination
from orchestrator.destinations.local import LocalBranch
from orchestrator.domain.tasks import Task
from orchestrator.project.project import Project
from orchestrator.project.service import service


@service
class Destinations:
    project: Project
    branch: Callable[[Task], Destination]
    """For a task with no pull request. This is the one that a fleet replaces."""

    @classmethod
    def on_this_machine(cls, project: Project) -> Self:
        return cls(project, partial(LocalBranch, project.repository, project.state))

    def of(self, task: Task) -> Destination:
        if not task.on_forge:
            return self.branch(task)
        from orchestrator.destinations.pull_request import PullRequestDestination  # Only a forge's tasks need it.

        return PullRequestDestination(self.project, task)
