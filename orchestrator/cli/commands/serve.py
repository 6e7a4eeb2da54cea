"""The `serve` command."""

from collections.abc import Callable

import typer

from orchestrator.cli.all_repositories import print_status_of_all
from orchestrator.cli.clients.connect import current_project
from orchestrator.cli.options import All, Json, UntilIdle
from orchestrator.cli.output import configure_logging, print_json, say


def serve(
    context: typer.Context,
    until_idle: UntilIdle = False,
    every: All = False,
    as_json: Json = False,
) -> None:
    """Work through the queue, host the console, and keep going."""
    from orchestrator.actions.status import overview
    from orchestrator.bootstrap import engine_of
    from orchestrator.cli.daemon_socket.server import serve_commands
    from orchestrator.console.listener import ConsoleListener
    from orchestrator.supervisor.daemon import Daemon

    def announce(url: str) -> None:
        if not as_json:
            say(f"The console is at {url}. `agent-flow console` opens it signed in.")

    configure_logging("debug" if context.find_root().params["verbose"] else "info")
    if every:
        _serve_all(until_idle, announce)
        if as_json:
            print_status_of_all(as_json)
        return
    project = current_project()
    console = None if until_idle else ConsoleListener(project, announce)
    Daemon(engine_of(project), until_idle=until_idle, console=console, serve_commands=serve_commands).serve()
    if as_json:
        print_json(overview(project).as_json())


def _serve_all(until_idle: bool, announce: Callable[[str], None]) -> None:
    from orchestrator.bootstrap import engine_of, open_listed
    from orchestrator.cli.daemon_socket.server import serve_commands
    from orchestrator.console.machine_listener import MachineListener, RepositoryConsole
    from orchestrator.machine.repositories import Listed
    from orchestrator.notify.shared_digest import SharedDigest
    from orchestrator.supervisor.daemon import Daemon
    from orchestrator.supervisor.machine_daemon import MachineDaemon

    listener = None if until_idle else MachineListener(announce)

    def open_daemon(entry: Listed) -> Daemon:
        engine, digest = engine_of(open_listed(entry)), SharedDigest(open_listed)
        console = listener and RepositoryConsole(listener, entry, engine.project)
        return Daemon(engine, until_idle=until_idle, console=console, serve_commands=serve_commands, digest=digest)

    MachineDaemon(open_daemon, until_idle, listener).serve()
