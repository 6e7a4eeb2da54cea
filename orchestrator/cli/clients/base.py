"""What every client offers to the commands of the command line."""

from collections.abc import Iterator
from typing import Protocol

from orchestrator.actions.commands.base import OperatorCommand, R
from orchestrator.domain.tasks import Task
from orchestrator.project.task_log import LogEntry


class Client(Protocol):
    """`run` takes any entry of the table of commands. The other methods are what depends on where the daemon is."""

    def run(self, command: OperatorCommand[R]) -> R: ...

    def finish_unpaid_steps(self, task_id: int, as_json: bool) -> Task:
        """Wait for the task's steps that start no agent, such as its merge, and show their progress."""

    def follow_log(self, task_id: int) -> Iterator[LogEntry]:
        """The task's log from its start, and then new entries until the task has no more work."""

    def has_daemon(self) -> bool: ...

    def mark_diff_seen(self, task: Task) -> None:
        """Record that the operator has read this commit, so that the console can show what has changed since."""

    def artifacts_location(self, task_id: int) -> str:
        """The folder or address at which the task's files can be read."""

    def raw_output_location(self, task_id: int) -> str | None:
        """The folder with the agents' prompts and raw output, if it is on this machine."""
