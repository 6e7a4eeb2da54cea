"""The rest of an `approve` that the daemon has recorded: the command runs again here, without that one step."""

from orchestrator.actions.commands.base import OperatorCommand, R
from orchestrator.actions.commands.table import Approve, Show
from orchestrator.cli.clients.local import LocalClient
from orchestrator.cli.foreground import run_in_foreground
from orchestrator.domain.tasks import Task
from orchestrator.project.project import Project


class ClientAfterApproval(LocalClient):
    def __init__(self, project: Project, log_position: int) -> None:
        """The merge's progress is shown from that position, since it has begun while this process loaded."""
        super().__init__(project)
        self._log_position = log_position

    def run(self, command: OperatorCommand[R]) -> R:
        if isinstance(command, Approve):
            return Show(task_id=command.task_id).run_to_show(self.project)  # type: ignore[return-value]
        return super().run(command)

    def finish_unpaid_steps(self, task_id: int, as_json: bool) -> Task:
        return run_in_foreground(self.project, task_id, as_json, paid=False, log_position=self._log_position)
