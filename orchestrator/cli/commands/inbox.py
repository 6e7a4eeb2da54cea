"""The `inbox` command."""

from orchestrator.cli.clients.connect import connect
from orchestrator.cli.options import Json, Url
from orchestrator.cli.output import print_json


def inbox(remote: Url = None, as_json: Json = False) -> None:
    """Walk through the tasks that wait for you, oldest first."""
    from orchestrator.actions.commands.table import Inbox
    from orchestrator.cli.interactive.inbox import walk_inbox

    if as_json:
        print_json(Inbox.document(connect(remote).run(Inbox(limit=None))))
    else:
        walk_inbox(connect(remote))
