"""Which forge a task may use, and noting in its log what happens there."""

from __future__ import annotations

from typing import TYPE_CHECKING

from orchestrator import clock
from orchestrator.domain.errors import SetupError
from orchestrator.domain.tasks import Task
from orchestrator.project.project import Project
from orchestrator.project.task_log import LogEntry

if TYPE_CHECKING:
    from orchestrator.forges.base import Forge


def forge_of(project: Project, task: Task) -> Forge:
    """Refuses if the config now names another repository, where the task's numbers would mean other issues."""
    forge, repo = project.forge(), task.source.repo
    if repo and not forge.is_named(repo):
        problem = f"Task {task.id} belongs to {repo}, but the forge is now {forge.address.repo}."
        raise SetupError("other_forge", f"{problem} Set forge.repo back, or cancel the task.")
    return forge


def log_notice(project: Project, task: Task, text: str) -> None:
    entry = LogEntry(at=clock.now(), round=task.round, who="forge", kind="notice", text=text, usage=task.usage)
    project.host.task_log(task.id).append(entry)
