"""The `repos` commands."""

from pathlib import Path
from typing import Annotated

import typer

from orchestrator.cli.options import Json
from orchestrator.cli.output import print_json, say

app = typer.Typer(name="repos", help="The repositories that `serve --all` serves.")


@app.callback(invoke_without_command=True)
def _list_by_default(context: typer.Context, as_json: Json = False) -> None:
    if context.invoked_subcommand is None:
        listed(as_json)
    else:
        context.default_map = {context.invoked_subcommand: {"as_json": as_json}}


@app.command()
def add(
    path: Annotated[Path, typer.Argument(help="A folder in the repository.")] = Path(),
    name: Annotated[str | None, typer.Option(help="What to call it. By default, its folder's name.")] = None,
    as_json: Json = False,
) -> None:
    """Add one, or say where one has moved to. A running `serve --all` takes it up at once."""
    from orchestrator.domain.errors import SetupError
    from orchestrator.machine import repositories
    from orchestrator.project.machine_daemon import MachineDaemonStatus
    from orchestrator.workspace.repository import Repository

    if not path.is_dir():
        raise SetupError("not_a_repo", f"There is no folder {path}.")
    entry = repositories.add(Repository.discover(path), name)
    if as_json:
        print_json({"name": entry.name, "path": entry.path})
    else:
        advice = "" if MachineDaemonStatus().local() else " `agent-flow serve --all` serves it."
        say(f"{entry.name} is at {entry.path}.{advice}")


@app.command("list")
def listed(as_json: Json = False) -> None:
    """List them, and why any is not being served."""
    from orchestrator.actions.all_repositories import is_served, read_each
    from orchestrator.bootstrap import open_listed
    from orchestrator.cli.render.all_repositories import print_list
    from orchestrator.machine import repositories
    from orchestrator.project.machine_daemon import MachineDaemonStatus

    readings = read_each(repositories.listed(), open_listed, is_served)
    problems = MachineDaemonStatus().problems()
    if as_json:
        rows = [r.as_json() | {"served": bool(r.result), "problem": problems.get(r.entry.name)} for r in readings]
        print_json({"repositories": rows})
    else:
        print_list(readings, problems)


@app.command()
def remove(name: Annotated[str, typer.Argument(show_default=False)], as_json: Json = False) -> None:
    """Stop serving one. Its tasks are kept, and agents that are running finish."""
    from orchestrator.machine import repositories

    entry = repositories.remove(name)
    if as_json:
        print_json({"name": entry.name, "path": entry.path})
    else:
        say(f"{entry.name} is no longer listed. Its tasks are kept, and `agent-flow repos add` brings it back.")
