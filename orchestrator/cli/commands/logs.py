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
    from orchestrator.actions.commands.table import ReadLog

    client = connect(remote)
    entries = client.follow_log(task_id) if follow else client.run(ReadLog(task_id=task_id)).entries
    if as_json:
        shown = [entry.model_dump(exclude={"usage"}) for entry in entries]
        print_json({"entries": shown, "raw": client.raw_output_location(task_id)})
        return
    entry = None
    for entry in entries:
        stamp = time.strftime("%b %d %H:%M:%S", time.localtime(entry.at))
        text = "\n    ".join(["output", *entry.text.rstrip().split("\n")]) if entry.kind == "output" else entry.text
        say(f"{stamp} round {entry.round} {entry.who}: {text}")
    if raw := client.raw_output_location(task_id):
        say(f"Prompts and raw output are under {raw}")
    elif entry is None:
        say("There are no logs.")
