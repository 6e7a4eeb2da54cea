"""The `logs` command."""

import time
from typing import Annotated

import typer

from orchestrator.cli.clients.connect import connect
from orchestrator.cli.options import Json, TaskId, Url
from orchestrator.cli.output import print_json, say


def logs(
    task_id: TaskId,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Go on until the task stops working.")] = False,
    remote: Url = None,
    as_json: Json = False,
) -> None:
    """Print what a task's agents and gates have done."""
    controls = connect(remote)
    entries = controls.logs(task_id, follow)
    if as_json:
        print_json(
            {"entries": [entry.model_dump(exclude={"usage"}) for entry in entries], "raw": controls.raw_output(task_id)}
        )
        return
    entry = None
    for entry in entries:
        stamp = time.strftime("%b %d %H:%M:%S", time.localtime(entry.at))
        text = "\n    ".join(["output", *entry.text.rstrip().split("\n")]) if entry.kind == "output" else entry.text
        say(f"{stamp} round {entry.round} {entry.who}: {text}")
    if raw := controls.raw_output(task_id):
        say(f"Prompts and raw output are under {raw}")
    elif entry is None:
        say("There are no logs.")
