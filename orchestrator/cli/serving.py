"""Commands about the daemon and its upkeep."""

from dataclasses import asdict
from typing import Annotated

import typer

from orchestrator.cli.common import Json, Url, here, reach
from orchestrator.cli.output import configure_logging, print_json, say
from orchestrator.domain.errors import SetupError

app = typer.Typer()
store = typer.Typer(help="Where the tasks are kept.")
_PANEL = "Serve"
app.add_typer(store, name="store", rich_help_panel=_PANEL)
UntilIdle = Annotated[bool, typer.Option("--until-idle", help="Exit once nothing runs or can start.")]
Harness = Annotated[str | None, typer.Argument(help="Only this harness.", show_default=False)]


@app.command(rich_help_panel=_PANEL)
def serve(
    context: typer.Context,
    until_idle: UntilIdle = False,
    as_json: Json = False,
) -> None:
    """Work through the queue, host the console, and keep going."""
    from orchestrator.actions.status import overview
    from orchestrator.console.listener import ConsoleListener
    from orchestrator.supervisor.daemon import Daemon

    def announce(url: str) -> None:
        if not as_json:
            say(f"The console is at {url}. `agent-flow console` opens it signed in.")

    configure_logging("debug" if context.find_root().params["verbose"] else "info")
    project = here()
    Daemon(project, until_idle=until_idle, console=None if until_idle else ConsoleListener(project, announce)).serve()
    if as_json:
        print_json(overview(project).as_json())


@app.command(rich_help_panel=_PANEL)
def worker(context: typer.Context, until_idle: UntilIdle = False, as_json: Json = False) -> None:
    """Join the fleet of store.url, and work on its tasks from this clone."""
    from orchestrator.actions.status import overview
    from orchestrator.supervisor.daemon import Daemon

    configure_logging("debug" if context.find_root().params["verbose"] else "info")
    project = here()
    project.config()
    if not project.host.is_shared:
        raise SetupError("no_fleet", "A worker needs store.url, a PostgreSQL database. On one machine, use `serve`.")
    Daemon(project, until_idle=until_idle, is_worker=True).serve()
    if as_json:
        print_json(overview(project).as_json())


@store.command()
def move(as_json: Json = False) -> None:
    """Move this clone's SQLite store, whole, into the empty PostgreSQL database of store.url."""
    from orchestrator.fleet.move_store import move_store

    moved = move_store(here())
    if as_json:
        print_json(asdict(moved))
    else:
        say(
            f"Moved {moved.tasks} tasks and {moved.events} events to {moved.store}. The old store is at {moved.backup}."
        )


@app.command(rich_help_panel=_PANEL)
def pause(harness: Harness = None, remote: Url = None, as_json: Json = False) -> None:
    """Have the daemon start nothing more. Agents that are running finish."""
    controls = reach(remote)
    controls.pause(harness)
    if as_json:
        print_json({"pauses": [entry.model_dump() for entry in controls.pauses()]})
    else:
        say(f"Paused {harness or 'the daemon'}. `agent-flow unpause` goes on.")


@app.command(rich_help_panel=_PANEL)
def unpause(harness: Harness = None, remote: Url = None, as_json: Json = False) -> None:
    """End every pause, a provider's too."""
    controls = reach(remote)
    lifted = controls.unpause(harness)
    if as_json:
        print_json({"pauses": [entry.model_dump() for entry in controls.pauses()]})
    else:
        say("\n".join(f"Unpaused {entry.harness or 'the daemon'}." for entry in lifted) or "There was no such pause.")


@app.command(rich_help_panel=_PANEL)
def gc(
    everything: Annotated[bool, typer.Option("--all", help="Whatever its age.")] = False, as_json: Json = False
) -> None:
    """Remove old checkouts and logs. Unmerged work stays in git."""
    from orchestrator.config.settings import Retention
    from orchestrator.supervisor.gc import collect_garbage

    project = here()
    collected = collect_garbage(project, Retention(checkouts=0, logs=0) if everything else project.config().retention)
    if as_json:
        print_json(asdict(collected))
    else:
        say(f"Removed the checkouts of {len(collected.checkouts)} tasks and the logs of {len(collected.logs)}.")
