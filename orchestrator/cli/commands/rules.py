"""The `rules` commands."""

from typing import Annotated

import typer

from orchestrator.cli.clients.connect import connect
from orchestrator.cli.options import Json, Url
from orchestrator.cli.output import print_json, say
from orchestrator.cli.render.rules import describe_rule

app = typer.Typer(name="rules", help="The standing rules that `dismiss --always` has made.")


@app.callback(invoke_without_command=True)
def _list_by_default(context: typer.Context, remote: Url = None, as_json: Json = False) -> None:
    # Plain `rules` lists them. Flags given before a subcommand, as in `rules --json list`, are passed on to it.
    if context.invoked_subcommand is None:
        listed(remote, as_json)
    else:
        context.default_map = {context.invoked_subcommand: {"remote": remote, "as_json": as_json}}


@app.command("list")
def listed(remote: Url = None, as_json: Json = False) -> None:
    """List them, each with what it covers and why."""
    from orchestrator.actions.commands.table import ListRules

    found = connect(remote).run(ListRules())
    if as_json:
        print_json(ListRules.document(found))
    else:
        say(
            "\n".join(map(describe_rule, found))
            or "There are no standing rules. `agent-flow dismiss --always` makes one."
        )


@app.command()
def remove(
    name: Annotated[str, typer.Argument(metavar="RULE", help="Its id, such as R1.", show_default=False)],
    remote: Url = None,
    as_json: Json = False,
) -> None:
    """End one, so that reviewers may raise its finding again."""
    from orchestrator.actions.commands.table import RemoveRule

    removed = connect(remote).run(RemoveRule(rule=name))
    if as_json:
        print_json(RemoveRule.document(removed))
    else:
        say(f"Removed {describe_rule(removed)}")
