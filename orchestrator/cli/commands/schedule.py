"""The `schedule` command."""

from typing import Annotated

import typer

from orchestrator.cli.clients.connect import connect
from orchestrator.cli.new_task import (
    After,
)
from orchestrator.cli.options import Json, TaskId, Url
from orchestrator.cli.outcome import report_task
from orchestrator.domain.errors import SetupError


def schedule(
    task_id: TaskId,
    priority: Annotated[int | None, typer.Option(help="Higher starts sooner.")] = None,
    after: After = None,
    now: Annotated[bool, typer.Option("--now", help="Wait for no other task, even one that overlaps.")] = False,
    remote: Url = None,
    as_json: Json = False,
) -> None:
    """Change a task's priority, or what it comes after."""
    from orchestrator.actions.commands.table import Schedule

    if (now and after) or not (now or after or priority is not None):
        raise SetupError("usage", "Give --priority, or one of --after and --now.")
    command = Schedule(task_id=task_id, priority=priority, after=tuple(after or ()) if now or after else None)
    report_task(connect(remote).run(command), as_json)
