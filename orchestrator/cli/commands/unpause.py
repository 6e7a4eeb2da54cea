"""The `unpause` command."""

from orchestrator.cli.clients.connect import connect
from orchestrator.cli.options import Harness, Json, Url
from orchestrator.cli.output import print_json, say


def unpause(harness: Harness = None, remote: Url = None, as_json: Json = False) -> None:
    """End every pause, a provider's too."""
    from orchestrator.actions.commands.table import EndPause, StartPause

    ended, remaining = connect(remote).run(EndPause(harness=harness))
    if as_json:
        print_json(StartPause.document(remaining))
    else:
        say("\n".join(f"Unpaused {entry.harness or 'the daemon'}." for entry in ended) or "There was no such pause.")
