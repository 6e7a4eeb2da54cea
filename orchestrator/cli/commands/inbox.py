"""The `inbox` command."""

from typing import Annotated

import typer

from orchestrator.cli.all_repositories import open_inbox_of_all
from orchestrator.cli.clients.connect import connect
from orchestrator.cli.options import All, Json, Url
from orchestrator.cli.output import print_json
from orchestrator.domain.errors import SetupError


def inbox(
    every: All = False,
    names: Annotated[
        list[str] | None, typer.Option("--repo", metavar="NAME", help="Only this listed repository, from any folder.")
    ] = None,
    remote: Url = None,
    as_json: Json = False,
) -> None:
    """Walk through the tasks that wait for you, oldest first."""
    from orchestrator.actions.commands.table import ListInbox
    from orchestrator.cli.interactive.inbox import walk_inbox

    if (every or names) and remote is not None:
        raise SetupError("usage", "--all and --repo cannot go with --remote.")
    if every or names:
        open_inbox_of_all(names or (), as_json)
    elif as_json:
        print_json(ListInbox.document(connect(remote).run(ListInbox(limit=None))))
    else:
        walk_inbox({"": connect(remote)})
