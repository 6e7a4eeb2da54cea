"""The `inbox` command."""

from orchestrator.cli.clients.connect import connect
from orchestrator.cli.options import Json, Url
from orchestrator.cli.output import print_json


def inbox(remote: Url = None, as_json: Json = False) -> None:
    """Walk through the tasks that wait for you, oldest first."""
    from orchestrator.actions.commands.table import ListInbox
    from orchestrator.cli.interactive.inbox import walk_inbox

    if as_json:
        print_json(ListInbox.document(connect(remote).run(ListInbox(limit=None))))
    else:
        walk_inbox(connect(remote))
