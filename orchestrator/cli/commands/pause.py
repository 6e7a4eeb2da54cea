"""The `pause` command."""

from orchestrator.cli.clients.connect import connect
from orchestrator.cli.options import Harness, Json, Url
from orchestrator.cli.output import print_json, say


def pause(harness: Harness = None, remote: Url = None, as_json: Json = False) -> None:
    """Have the daemon start nothing more. Agents that are running finish."""
    controls = connect(remote)
    controls.pause(harness)
    if as_json:
        print_json({"pauses": [entry.model_dump() for entry in controls.pauses()]})
    else:
        say(f"Paused {harness or 'the daemon'}. `agent-flow unpause` goes on.")
