"""The `store` commands."""

from dataclasses import asdict

import typer

from orchestrator.cli.clients.connect import current_project
from orchestrator.cli.options import Json
from orchestrator.cli.output import print_json, say

app = typer.Typer(name="store", help="Where the tasks are kept.")


@app.command()
def move(as_json: Json = False) -> None:
    """Move this clone's SQLite store, whole, into the empty PostgreSQL database of store.url."""
    from orchestrator.fleet.move_store import move_store

    moved = move_store(current_project())
    if as_json:
        print_json(asdict(moved))
    else:
        say(
            f"Moved {moved.tasks} tasks and {moved.events} events to {moved.store}. The old store is at {moved.backup}."
        )
