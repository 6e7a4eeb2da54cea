"""The `init` command."""

from dataclasses import asdict
from typing import Annotated

import typer

from orchestrator.cli.clients.connect import current_project
from orchestrator.cli.options import Json
from orchestrator.cli.output import print_json, say


def init(
    force: Annotated[bool, typer.Option("--force", help="Replace an existing file.")] = False,
    as_json: Json = False,
) -> None:
    """Write agent-flow.toml from what is detected."""
    from orchestrator.actions.init import initialize
    from orchestrator.config.harness import NEED_NO_TABLE

    found = initialize(current_project(), force=force)
    if as_json:
        print_json(asdict(found))
        return
    say(f"Wrote {found.path}")
    say(f"  base         {found.base}")
    say(f"  implementer  {found.implementer or 'none found; install one of ' + ', '.join(NEED_NO_TABLE)}")
    say(f"  reviewer     {found.reviewer or 'none found'}")
    say(f"  setup        {found.setup or 'none'}")
    say(f"  tests        {found.test or 'none found; add a gate'}")
    for name, command in found.gates.items():
        if name != "tests":
            say(f"  {name:<12} {command}")
    if found.hosts:
        say(f"The project fetches from {', '.join(found.hosts)}, so gates and the implementer may reach that.")
    for note in found.notes:
        say(note)
    if lacking := [name for name in found.without_credential if name in (found.implementer, found.reviewer)]:
        say(f"No key or login was found for {' or '.join(lacking)}. Set one, and `init --force` chooses again.")
    say("Next: agent-flow doctor. Then commit the file, or `review` takes it for a change of yours.")
