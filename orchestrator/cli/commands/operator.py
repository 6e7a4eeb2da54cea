"""The `operator` commands, which manage the console's tokens."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any

import typer

from orchestrator.cli.clients.connect import current_project
from orchestrator.cli.options import All, Json
from orchestrator.cli.output import print_json, say

if TYPE_CHECKING:
    from orchestrator.actions.all_repositories import Reading
    from orchestrator.store.tokens import Grant

app = typer.Typer(name="operator", help="Who may use the console and the API.")

Name = Annotated[str, typer.Argument(help="As the audit log gives it.", show_default=False)]
Repositories = Annotated[
    list[str] | None,
    typer.Option("--repo", metavar="NAME", help="For this repository of `serve --all`. Repeat it for several."),
]


@app.command()
def add(
    name: Name,
    repositories: Repositories = None,
    every: All = False,
    read_only: Annotated[bool, typer.Option("--read-only", help="It can look, and change nothing.")] = False,
    as_json: Json = False,
) -> None:
    """Make a token for a person or a program, for this repository or for several. It lasts until it is revoked."""
    from orchestrator.actions import operators
    from orchestrator.domain.errors import SetupError

    if every and repositories:
        raise SetupError("usage", "Give --all or --repo, not both.")
    if every or repositories:
        token = operators.add_to_machine(name, repositories or (), read_only=read_only)
    else:
        token = operators.add(current_project(), name, read_only=read_only)
    if as_json:
        print_json({"operator": name, "token": token})
    else:
        say(f"The token of {name}. Only its hash is kept, so it cannot be shown again:", error=True)
        say(token)


@app.command("list")
def listed(every: All = False, as_json: Json = False) -> None:
    """List the tokens and the browsers that are signed in."""
    from orchestrator.actions import operators
    from orchestrator.bootstrap import open_listed
    from orchestrator.machine import repositories

    names = {entry.id: entry.name for entry in repositories.listed()}
    if every:
        grants, unread = operators.all_grants(open_listed)
    else:
        project = current_project()
        grants, unread = operators.grants_in(project), []
        names.setdefault(project.repository.id, project.root.name)
    rows = [_row(grant, names) for grant in grants]
    _warn(unread, "are left out")
    if as_json:
        print_json({"tokens": rows})
        return
    for row in rows:
        made, ends = (time.strftime("%Y-%m-%d %H:%M", time.localtime(row[at])) for at in ("created_at", "expires_at"))
        where = ", ".join(row["repositories"] or ["all repositories"])
        allows = f"{'only reads' if row['read_only'] else 'for'} {where}"
        say(f"{row['operator']}  {row['kind']}, from {made}{f' until {ends}' if row['expires_at'] else ''}; {allows}")
    if not rows:
        say("Nobody has a token. `agent-flow console` and `agent-flow operator add NAME` make them.")


def _row(grant: Grant, names: Mapping[str, str]) -> dict[str, Any]:
    ids = grant.access.repositories
    return {
        "operator": grant.access.operator,
        "kind": grant.kind,
        "created_at": grant.created_at,
        "expires_at": grant.expires_at,
        "read_only": grant.access.read_only,
        "repositories": ids and [names.get(each, f"{each} (no longer listed)") for each in ids],
    }


@app.command()
def revoke(name: Name, every: All = False, as_json: Json = False) -> None:
    """End all of an operator's tokens that reach this repository, and sign their browsers out."""
    from orchestrator.actions import operators
    from orchestrator.bootstrap import open_listed
    from orchestrator.views.phrases import counted

    if every:
        count, unread = operators.revoke_everywhere(name, open_listed)
    else:
        count, unread = operators.revoke(current_project(), name), []
    _warn(unread, "are not revoked")
    if as_json:
        print_json({"operator": name, "revoked": count})
    else:
        say(f"Revoked {counted(count, 'token')} of {name}.")
    if unread:
        raise typer.Exit(1)


def _warn(unread: Sequence[Reading[Any]], outcome: str) -> None:
    for each in unread:
        say(f"The tokens in the store of {each.entry.name} {outcome}: {each.error}", error=True)
