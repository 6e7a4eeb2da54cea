"""The `notify` command."""

import typer

from orchestrator.cli.clients.connect import current_project
from orchestrator.cli.options import Json
from orchestrator.cli.output import print_json, say


def notify(as_json: Json = False) -> None:
    """Send a test notification to each target in the config."""
    import anyio

    from orchestrator.notify.test_message import try_targets

    problems = anyio.run(try_targets, current_project())
    if as_json:
        print_json({"targets": [{"target": label, "problem": problem} for label, problem in problems.items()]})
    else:
        for label, problem in problems.items():
            say(f"{label}: {problem or 'sent'}")
    raise typer.Exit(int(any(problems.values())))
