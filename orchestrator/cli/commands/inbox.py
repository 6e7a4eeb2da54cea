"""The `inbox` command."""

from orchestrator.cli.clients.connect import connect
from orchestrator.cli.options import Json, Url
from orchestrator.cli.output import print_json


def inbox(remote: Url = None, as_json: Json = False) -> None:
    """Walk through the tasks that wait for you, oldest first."""
    from orchestrator.actions.status import waiting_view
    from orchestrator.cli.interactive.inbox import walk

    if as_json:
        waiting = connect(remote).waiting()
        print_json({"tasks": list(map(waiting_view, waiting)), "total": len(waiting)})
    else:
        walk(connect(remote))
