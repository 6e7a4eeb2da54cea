"""The `mcp` command."""

from pathlib import Path
from typing import Annotated

import typer

from orchestrator.cli.output import say

Folder = Annotated[
    Path, typer.Argument(metavar="PATH", exists=True, file_okay=False, help="A folder of the repository.")
]
Stop = Annotated[bool, typer.Option("--stop", help="Only stop the review that an agent started in this checkout.")]


def mcp(folder: Folder = Path(), stop: Stop = False) -> None:
    """Let your editor's agent queue tasks and ask for reviews: an MCP server on stdio."""
    if stop:
        return _stop_review(folder)
    try:
        from mcp.server import ServerRequestContext  # noqa: F401  Version 1 of the SDK lacks it.
    except ImportError:
        from orchestrator.config.extras import missing_extra

        raise missing_extra("mcp", "`agent-flow mcp`") from None
    from orchestrator.mcp_server.server import serve

    return serve(folder.resolve())


def _stop_review(folder: Path) -> None:
    from orchestrator.bootstrap import open_project
    from orchestrator.mcp_server.review_files import ReviewFiles

    was_running = ReviewFiles(open_project(folder.resolve())).stop_review()
    say("Stopped. The answers so far are kept." if was_running else "No agent's review is running in this checkout.")
