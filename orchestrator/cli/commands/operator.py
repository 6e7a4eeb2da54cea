"""The `operator` commands, which manage the console's tokens."""

import time
from dataclasses import asdict
from typing import Annotated

import typer

from orchestrator.cli.clients.connect import current_project
from orchestrator.cli.options import Json
from orchestrator.cli.output import print_json, say

app = typer.Typer(name="operator", help="Who may use the console and the API.")

Name = Annotated[str, typer.Argument(help="As the audit log gives it.", show_default=False)]


@app.command()
def add(name: Name, as_json: Json = False) -> None:
    """Make a token for a person or a program. It lasts until it is revoked."""
    from orchestrator.actions import operators

    token = operators.add(current_project(), name)
    if as_json:
        print_json({"operator": name, "token": token})
    else:
        say(f"The token of {name}. Only its hash is kept, so it cannot be shown again:", error=True)
        say(token)


@app.command("list")
def listed(as_json: Json = False) -> None:
    """List the tokens and the browsers that are signed in."""
    grants = current_project().store.tokens.all()
    if as_json:
        print_json({"tokens": list(map(asdict, grants))})
        return
    for grant in grants:
        made, ends = (
            time.strftime("%Y-%m-%d %H:%M", time.localtime(at)) for at in (grant.created_at, grant.expires_at)
        )
        say(f"{grant.operator}  {grant.kind}, from {made}" + (f" until {ends}" if grant.expires_at else ""))
    if not grants:
        say("Nobody has a token. `agent-flow console` and `agent-flow operator add NAME` make them.")


@app.command()
def revoke(name: Name, as_json: Json = False) -> None:
    """End all of an operator's tokens, and sign their browsers out."""
    from orchestrator.actions import operators
    from orchestrator.views.phrases import counted

    count = operators.revoke(current_project(), name)
    if as_json:
        print_json({"operator": name, "revoked": count})
    else:
        say(f"Revoked {counted(count, 'token')} of {name}.")
