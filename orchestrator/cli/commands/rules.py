"""Commands about standing rules."""

from typing import Annotated, Any

import typer

from orchestrator.cli.common import Json, Url, reach
from orchestrator.cli.output import print_json, say

app = typer.Typer()
rules = typer.Typer(help="The standing rules that `dismiss --always` has made.")
app.add_typer(rules, name="rules", rich_help_panel="Decide")


@rules.callback(invoke_without_command=True)
def _list_by_default(context: typer.Context, remote: Url = None, as_json: Json = False) -> None:
    if context.invoked_subcommand is None:
        listed(remote, as_json)
    else:
        context.default_map = {context.invoked_subcommand: {"remote": remote, "as_json": as_json}}


@rules.command("list")
def listed(remote: Url = None, as_json: Json = False) -> None:
    """List them, each with what it covers and why."""
    found = reach(remote).rules()
    if as_json:
        print_json({"rules": found})
    else:
        say("\n".join(map(described, found)) or "There are no standing rules. `agent-flow dismiss --always` makes one.")


@rules.command()
def remove(
    name: Annotated[str, typer.Argument(metavar="RULE", help="Its id, such as R1.", show_default=False)],
    remote: Url = None,
    as_json: Json = False,
) -> None:
    """End one, so that reviewers may raise its finding again."""
    removed = reach(remote).remove_rule(name)
    if as_json:
        print_json({"removed": removed})
    else:
        say(f"Removed {described(removed)}")


def described(rule: dict[str, Any]) -> str:
    from orchestrator.domain.text import one_line

    place = one_line(", ".join(filter(None, (rule["file"], rule["symbol"], rule["defect"]))) or "no file")
    return (
        f"{rule['id']} [{rule['severity']}] {place}: {one_line(rule['issue'], 400)}\n"
        f"   {rule['by']}, on {rule['finding']} of task {rule['task']}: {one_line(rule['reason'], 400)}"
    )
