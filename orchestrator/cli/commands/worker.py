"""The `worker` command."""

import typer

from orchestrator.cli.clients.connect import current_project
from orchestrator.cli.options import Json, UntilIdle
from orchestrator.cli.output import configure_logging, print_json
from orchestrator.domain.errors import SetupError


def worker(context: typer.Context, until_idle: UntilIdle = False, as_json: Json = False) -> None:
    """Join the fleet of store.url, and work on its tasks from this clone."""
    from orchestrator.actions.status import overview
    from orchestrator.bootstrap import engine_of
    from orchestrator.cli.daemon_socket.server import serve_commands
    from orchestrator.supervisor.daemon import Daemon

    configure_logging("debug" if context.find_root().params["verbose"] else "info")
    project = current_project()
    project.config()
    if not project.host.is_shared:
        raise SetupError("no_fleet", "A worker needs store.url, a PostgreSQL database. On one machine, use `serve`.")
    Daemon(engine_of(project), until_idle=until_idle, is_worker=True, serve_commands=serve_commands).serve()
    if as_json:
        print_json(overview(project).as_json())
