"""The `schedule` command."""

from __future__ import annotations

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
    now: Annotated[bool, typer.Option("--now", help="Wait for no other task.")] = False,
    remote: Url = None,
    as_json: Json = False,
) -> None:
    """Change a task's priority, or what it comes after."""
    from orchestrator.actions import queue

    if (now and after) or not (now or after or priority is not None):
        raise SetupError("usage", "Give --priority, or one of --after and --now.")
    report_task(connect(remote).act(queue.schedule, task_id, priority, () if now else after or None), as_json)
