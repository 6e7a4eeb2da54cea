"""The `audit` commands."""

from typing import Annotated

import typer

from orchestrator.cli.clients.connect import connect
from orchestrator.cli.options import Json, Url
from orchestrator.cli.output import print_json, say

app = typer.Typer(name="audit", help="The event log.")


@app.command()
def verify(remote: Url = None, as_json: Json = False) -> None:
    """Check that no event was altered or removed."""
    from orchestrator.actions.commands.table import VerifyAudit

    result = connect(remote).run(VerifyAudit())
    if as_json:
        print_json(VerifyAudit.document(result))
    else:
        say("\n".join(result.problems) or f"The chain holds: {result.events} events.")
    raise typer.Exit(int(bool(result.problems)))


@app.command()
def log(
    task_id: Annotated[int | None, typer.Argument(metavar="ID", help="Only this task's.")] = None,
    remote: Url = None,
    as_json: Json = False,
) -> None:
    """List the events, each with its time and actor."""
    from orchestrator.actions.commands.table import Events, TaskEvents

    events = connect(remote).run(Events() if task_id is None else TaskEvents(task_id=task_id))
    if as_json:
        print_json(Events.document(events))
    else:
        for event in events:
            say("{at}  {subject}  {kind}  {actor}".format(**event))
