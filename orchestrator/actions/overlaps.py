"""Adds to tasks, for showing, the other open tasks that share files with them."""

from collections.abc import Sequence

from orchestrator.core import overlap
from orchestrator.domain.tasks import Task
from orchestrator.project.project import Project


def with_overlaps(project: Project, tasks: Sequence[Task], among: Sequence[Task] | None = None) -> list[Task]:
    """A caller that has read every task already passes them as `among`."""
    if not any(map(overlap.files_of, tasks)):
        return list(tasks)
    others = project.store.listing.files_of_started() if among is None else map(overlap.TaskFiles.of, among)
    return overlap.with_overlaps(tasks, others)
