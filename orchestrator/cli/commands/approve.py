"""The `approve` command."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from orchestrator.cli import completion
from orchestrator.cli.clients.connect import connect
from orchestrator.cli.options import Json, Url
from orchestrator.cli.outcome import report_task, wait_until_closed
from orchestrator.cli.output import print_json, say
from orchestrator.domain.errors import Refused, SetupError

if TYPE_CHECKING:
    from orchestrator.cli.clients.base import Client
    from orchestrator.domain.tasks import Task

_NO_COMMIT = "0" * 40
"""Stands for the head of a task that has none yet. It matches no commit, so that approval is refused."""


def approve(
    task_ids: Annotated[
        list[int], typer.Argument(metavar="ID...", help="One task, or several.", autocompletion=completion.tasks)
    ],
    heads: Annotated[
        list[str] | None,
        typer.Option("--head", metavar="SHA", help="Refuse unless the task is at this commit. One for each task."),
    ] = None,
    message: Annotated[
        str | None,
        typer.Option("--message", "-m", help="The commit's message, in place of the one that `show` prints."),
    ] = None,
    remote: Url = None,
    as_json: Json = False,
) -> None:
    """Approve each task's commit and merge it."""
    if heads and len(heads) != len(task_ids):
        raise SetupError("usage", "Give --head once for each task, in the same order, or not at all.")
    if message is not None and len(task_ids) > 1:
        raise SetupError("usage", "A message is for one task's commit. Approve that task by itself.")
    _approve_all(connect(remote), task_ids, heads, message, as_json)


def _approve_all(
    client: Client, task_ids: Sequence[int], heads: Sequence[str] | None, message: str | None, as_json: bool
) -> None:
    """Approve and merge the tasks in the order given. One that is refused does not keep the others back."""
    from orchestrator.actions import tasks
    from orchestrator.actions.commands.table import Show
    from orchestrator.views.documents import task_json

    # Read every head before the first merge. That may take so long that another task moves on to an unseen commit.
    current_heads = [client.run(Show(task_id=number)).head or _NO_COMMIT for number in task_ids]
    wanted = dict.fromkeys(zip(task_ids, map(tasks.commit_id, heads or current_heads), strict=True))
    if len(task_ids) == 1:
        report_task(_approve(client, *next(iter(wanted)), as_json, message), as_json)
        return
    refused = []
    for number, head in wanted:
        try:
            task = _approve(client, number, head, as_json)
        except Refused as error:
            refused.append({"id": number, "code": error.code, "message": error.message})
            if not as_json:
                say(f"error: task {number}: {error.message}", error=True)
        else:
            if not as_json:
                report_task(task, as_json)
    if as_json:
        print_json({"tasks": [task_json(client.run(Show(task_id=number))) for number, _ in wanted], "refused": refused})
    elif refused:
        say(f"Not done: {', '.join(str(entry['id']) for entry in refused)}.", error=True)
    raise typer.Exit(int(bool(refused)))


def _approve(client: Client, task_id: int, head: str, as_json: bool, message: str | None = None) -> Task:
    from orchestrator.actions.commands.table import Approve

    client.run(Approve(task_id=task_id, head=head, message=message))
    if (task := wait_until_closed(client, task_id, as_json)).phase == "cancelled":
        raise Refused("merge_refused", f"Not merged: task {task.id} was cancelled.")
    return task
