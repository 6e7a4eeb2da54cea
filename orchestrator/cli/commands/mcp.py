"""The `mcp` command."""

from pathlib import Path
from typing import Annotated

import typer

from orchestrator.domain.errors import SetupError

Folder = Annotated[
    Path, typer.Argument(metavar="PATH", exists=True, file_okay=False, help="A folder of the repository.")
]


def mcp(folder: Folder = Path()) -> None:
    """Let your editor's agent queue tasks and ask for reviews: an MCP server on stdio."""
    try:
        from mcp.server import ServerRequestContext  # noqa: F401  Version 1 of the SDK lacks it.
    except ImportError:
        advice = "In agent-flow's own folder, run `pipx install --force '.[mcp]'`, or `pip install '.[mcp]'`."
        raise SetupError("no_mcp_extra", f"`agent-flow mcp` needs the `mcp` extra. {advice}") from None
    from orchestrator.mcp_server.server import serve

    serve(folder.resolve())
