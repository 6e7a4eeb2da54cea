"""Moves a task to the branch that has taken the place of its base."""

from collections.abc import Callable

from orchestrator.domain.errors import ForgeRefused, SetupError
from orchestrator.domain.tasks import Task
from orchestrator.project.project import Project


def new_base_branch(project: Project, task: Task, base_tip: Callable[[], str]) -> str | None:
    """The base that a new task would get, if the task's own was renamed to it, or is gone and `base` names this one."""
    old, new, repository = task.base_branch, project.default_settings.base(), project.repository
    if new is None or new == old:
        return None
    if not (task.on_forge or project.host.is_shared):
        if repository.resolve(f"refs/heads/{old}"):
            return None
        if repository.was_renamed(old, new):
            return new
    if task.base_is_chosen or project.default_settings.source.named_base is None:
        return None
    try:
        base_tip()
    except (ForgeRefused, SetupError) as error:
        return new if f'no branch "{old}"' in error.message else None
    return None
