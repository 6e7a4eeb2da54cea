"""An MCP server as a CLI is told of it.

Every value that a user wrote is in a script or a variable, never in a CLI's own file. So no token is written to disk,
and none of the CLIs' different rules for expanding `$` and `!` applies to it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class McpServer:
    name: str
    timeout: float
    script: str | None = None
    """For stdio: the shell script that starts it."""
    variables: Sequence[str] = ()
    """The CLI's variables that the script needs. Most CLIs hold back some of theirs."""
    url: str | None = None
    headers: Mapping[str, str] = field(default_factory=dict)
    """The variable that holds each header's value."""


def mcp_servers_json(servers: Sequence[McpServer], **more: object) -> dict[str, Any]:
    """The `mcpServers` document that most clients read. `more` is added to each entry."""
    return {"mcpServers": {server.name: _entry(server) | more for server in servers}}


def _entry(server: McpServer) -> dict[str, object]:
    if server.url:
        headers = {header: f"${{{variable}}}" for header, variable in server.headers.items()}
        return {"type": "http", "url": server.url, "headers": headers}
    return {"command": "/bin/sh", "args": [server.script], "env": {name: f"${{{name}}}" for name in server.variables}}
