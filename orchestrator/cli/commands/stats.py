"""The `stats` command."""

from typing import Annotated

import typer

from orchestrator.cli.clients.connect import connect
from orchestrator.cli.options import Json, Url
from orchestrator.cli.output import print_json


def stats(
    days: Annotated[int, typer.Option(help="How many days to cover, today included.")] = 30,
    remote: Url = None,
    as_json: Json = False,
) -> None:
    """Show what a merge costs, how long people take, and whose findings hold."""
    from orchestrator.actions.commands.table import ComputeStats
    from orchestrator.cli.render.stats import print_stats

    found = connect(remote).run(ComputeStats(days=days))
    if as_json:
        print_json(ComputeStats.document(found))
    else:
        print_stats(found)
