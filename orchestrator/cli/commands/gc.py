"""The `gc` command."""

from dataclasses import asdict
from typing import Annotated

import typer

from orchestrator.cli.clients.connect import current_project
from orchestrator.cli.options import Json
from orchestrator.cli.output import print_json, say


def gc(
    everything: Annotated[bool, typer.Option("--all", help="Whatever its age.")] = False, as_json: Json = False
) -> None:
    """Remove old checkouts and logs. Unmerged work stays in git."""
    from orchestrator.config.settings import RetentionConfig
    from orchestrator.supervisor.gc import collect_garbage

    project = current_project()
    collected = collect_garbage(
        project, RetentionConfig(checkouts=0, logs=0) if everything else project.config().retention
    )
    if as_json:
        print_json(asdict(collected))
    else:
        say(f"Removed the checkouts of {len(collected.checkouts)} tasks and the logs of {len(collected.logs)}.")
