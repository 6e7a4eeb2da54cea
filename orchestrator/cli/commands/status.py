"""The `status` command."""

from typing import TYPE_CHECKING, Annotated

import typer

from orchestrator.cli.all_repositories import print_status_of_all
from orchestrator.cli.clients.connect import connect, current_project
from orchestrator.cli.options import All, Json, Url
from orchestrator.cli.output import print_json
from orchestrator.domain.errors import SetupError

if TYPE_CHECKING:
    from orchestrator.actions.status import Overview


def status(
    watch: Annotated[bool, typer.Option("--watch", "-w", help="Stay live, until Ctrl-C.")] = False,
    every: All = False,
    remote: Url = None,
    as_json: Json = False,
) -> None:
    """List the tasks, with any pauses and today's spending."""
    from orchestrator.cli.render.status import print_overview

    if watch and as_json:
        raise SetupError("usage", "--json prints one document, so it cannot go with --watch.")
    if watch and remote is not None:
        raise SetupError("usage", "--watch is not available with --remote. The console's pages stay live.")
    if every and (watch or remote is not None):
        raise SetupError("usage", "--all cannot go with --watch or --remote.")
    if every:
        print_status_of_all(as_json)
    elif watch:
        from orchestrator.cli.render.status_watch import watch_status

        watch_status(current_project())
    elif as_json:
        print_json(_overview(remote).as_json())
    else:
        print_overview(_overview(remote))


def _overview(remote: str | None) -> "Overview":
    """Here it needs no client, which would load every other command too."""
    if remote is None:
        from orchestrator.actions.status import overview

        return overview(current_project())
    from orchestrator.actions.commands.table import Status

    return connect(remote).run(Status())
