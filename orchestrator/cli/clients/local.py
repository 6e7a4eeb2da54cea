"""The client for the repository here. It works on the store directly, so it needs no daemon."""

from collections.abc import Iterator
from contextlib import suppress

from orchestrator.actions.commands.base import OperatorCommand, R
from orchestrator.cli.foreground import run_in_foreground
from orchestrator.domain.errors import ForgeRefused, ForgeUnavailable
from orchestrator.domain.tasks import Task
from orchestrator.forge_sync.dequeue import dequeue_after_command, dequeue_after_pause
from orchestrator.project.project import Project
from orchestrator.project.task_log import LogEntry


class LocalClient:
    def __init__(self, project: Project) -> None:
        self.project, self.store = project, project.store

    def run(self, command: OperatorCommand[R]) -> R:
        result = command.run_to_show(self.project)
        if command.entry.writes and isinstance(result, Task):
            dequeue_after_command(self.project, result)
        elif command.entry.name == "pause":
            dequeue_after_pause(self.project)
        return result

    def finish_unpaid_steps(self, task_id: int, as_json: bool) -> Task:
        return run_in_foreground(self.project, task_id, as_json, paid=False)

    def follow_log(self, task_id: int) -> Iterator[LogEntry]:
        def has_work() -> bool:
            return self.store.task(task_id).has_work or self.project.host.is_running(task_id)

        return self.project.host.task_log(self.store.task(task_id).id).follow(has_work)

    def has_daemon(self) -> bool:
        return self.project.daemon.find() is not None

    def mark_diff_seen(self, task: Task) -> None:
        self.store.last_seen.note(task.id, self.project.operator, task.current_change)

    def artifacts_location(self, task_id: int) -> str:
        """First brings the task's files and its branch up to date in this clone, where the operator will look."""
        self.project.artifacts.restore(task_id, overwrite=self.project.host.is_shared)
        with suppress(ForgeUnavailable, ForgeRefused):  # The task can be shown without its branch.
            self.project.host.fetch_branch(self.store.task(task_id))
        return str(self.project.artifacts.folder(task_id))

    def raw_output_location(self, task_id: int) -> str | None:
        folder = self.project.host.raw_output(task_id)
        return str(folder) if folder.exists() else None
