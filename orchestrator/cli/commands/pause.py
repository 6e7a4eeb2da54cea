"""The `pause` command."""

from orchestrator.cli.clients.connect import connect
from orchestrator.cli.options import Harness, Json, Url
from orchestrator.cli.output import print_json, say


def pause(harness: Harness = None, remote: Url = None, as_json: Json = False) -> None:
    """Have the daemon start nothing more. Agents that are running finish."""
    from orchestrator.actions.commands.table import StartPause

    pauses = connect(remote).run(StartPause(harness=harness))
    if as_json:
        print_json(StartPause.document(pauses))
    else:
        say(f"Paused {harness or 'the daemon'}. `agent-flow unpause` goes on.")
