"""The `diff` command."""

import sys
from typing import Annotated

import typer

from orchestrator.cli.clients.connect import connect
from orchestrator.cli.options import Json, TaskId, Url
from orchestrator.cli.output import print_json


def diff(
    task_id: TaskId,
    resolution: Annotated[
        bool, typer.Option("--resolution", help="After a conflict: only what is new since the last approval.")
    ] = False,
    remote: Url = None,
    as_json: Json = False,
) -> None:
    """Print a task's change, from its base to its head."""
    from orchestrator.actions.commands.table import Diff
    from orchestrator.cli.render.text import print_diff

    result = connect(remote).run(Diff(task_id=task_id, resolution=resolution))
    if as_json:
        print_json(Diff.document(result))
    elif sys.stdout.isatty():
        print_diff(result.patch.decode(errors="backslashreplace"))
    else:
        sys.stdout.buffer.write(result.patch)
