"""Chooses a task's destination."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Self

from orchestrator.destinations.base import Destination
from orchestrator.destinations.local import LocalBranch
from orchestrator.destinations.pull_request import PullRequestDestination
from orchestrator.domain.tasks import Task
from orchestrator.project.project import Project


@dataclass(frozen=True)
class Destinations:
    project: Project
    branch: Callable[[Task], Destination]
    """For a task with no pull request. This is the one that a fleet replaces."""

    @classmethod
    def on_this_machine(cls, project: Project) -> Self:
        return cls(project, partial(LocalBranch, project.repository, project.state))

    def of(self, task: Task) -> Destination:
        return PullRequestDestination(self.project, task) if task.on_forge else self.branch(task)
