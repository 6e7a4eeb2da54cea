"""What became of a task after a command: waiting for its merge or clean-up, and reporting it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from orchestrator.cli.output import print_json
from orchestrator.domain.errors import Refused

if TYPE_CHECKING:
    from orchestrator.cli.clients.base import Client
    from orchestrator.domain.tasks import Task


def wait_until_closed(client: Client, task_id: int, as_json: bool) -> Task:
    """Wait for the merge or the clean-up that a decision has begun. Raises `Refused` if the task stays open."""
    from orchestrator.views.landing import queue_line

    task = client.finish_unpaid_steps(task_id, as_json)
    if task.phase == "approval" and not task.obstacle:
        problem = task.merge_problem or "The merge was put on hold."
        raise Refused("merge_refused", f"{problem}\nTask {task.id} is still waiting for approval.")
    if task.phase in ("ci", "merging", "approval"):
        why = task.delay.reason if task.delay else task.merge_problem or queue_line(task)
        advice = f"It is approved, and the daemon or `agent-flow resume {task.id}` goes on from here."
        raise Refused("merge_deferred", f"Not merged yet: {why}\n{advice}")
    if not task.is_closed and task.merge_problem is None:
        raise Refused("merge_refused", f"Not merged: task {task.id} was stopped, and is {task.status}.")
    if not task.is_closed:
        command, effect = (
            ("show", "has your options") if task.escalation else ("resume", "has the implementer see to it")
        )
        raise Refused("merge_bounced", f"Not merged: {task.merge_problem}\n`agent-flow {command} {task.id}` {effect}.")
    return task


def report_task(task: Task, as_json: bool) -> None:
    """Print where the task stands, and what can be done next."""
    from orchestrator.cli.render.task import print_summary
    from orchestrator.views.documents import task_json

    if as_json:
        print_json(task_json(task))
    else:
        print_summary(task)
