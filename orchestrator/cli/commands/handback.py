"""The `handback` command."""

from typing import Annotated

import typer

from orchestrator.cli.clients.connect import current_project
from orchestrator.cli.options import Json, TaskId
from orchestrator.cli.outcome import report_task


def handback(
    task_id: TaskId,
    message: Annotated[str, typer.Option("--message", "-m", help="For the agents. It binds every later round.")] = "",
    to_agent: Annotated[bool, typer.Option("--continue", help="Have the implementer carry on from there.")] = False,
    as_json: Json = False,
) -> None:
    """Send your commits on a task that you took through the gates and review."""
    from orchestrator.actions import takeover

    report_task(takeover.handback(current_project(), task_id, message, to_agent=to_agent), as_json)
