"""The `unpause` command."""

from orchestrator.cli.clients.connect import connect
from orchestrator.cli.options import Harness, Json, Url
from orchestrator.cli.output import print_json, say


def unpause(harness: Harness = None, remote: Url = None, as_json: Json = False) -> None:
    """End every pause, a provider's too."""
    controls = connect(remote)
    lifted = controls.unpause(harness)
    if as_json:
        print_json({"pauses": [entry.model_dump() for entry in controls.pauses()]})
    else:
        say("\n".join(f"Unpaused {entry.harness or 'the daemon'}." for entry in lifted) or "There was no such pause.")
