"""The `diff` command."""

import sys

from orchestrator.cli.clients.connect import connect
from orchestrator.cli.options import Json, TaskId, Url
from orchestrator.cli.output import print_json


def diff(task_id: TaskId, remote: Url = None, as_json: Json = False) -> None:
    """Print a task's change, from its base to its head."""
    from orchestrator.cli.render.text import print_diff

    controls = connect(remote)
    task = controls.task(task_id)
    patch = controls.patch(task)
    if as_json:
        print_json(
            {
                "id": task.id,
                "base": task.frozen.base,
                "head": task.head,
                "diff": patch.decode(errors="replace"),
            }
        )
    elif sys.stdout.isatty():
        print_diff(patch.decode(errors="backslashreplace"))
    else:
        sys.stdout.buffer.write(patch)
