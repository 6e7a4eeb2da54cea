"""What it takes for an agent to reach one MCP server, and how we find out first whether the server answers."""

import json
import os
import shlex
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from orchestrator.config.mcp import McpConfig
from orchestrator.domain.errors import SetupError
from orchestrator.domain.text import one_line
from orchestrator.execution.command_result import CommandResult
from orchestrator.execution.launch import Program, ProgramLauncher
from orchestrator.harnesses.installed import Root, find_program, named_files, with_scripts
from orchestrator.harnesses.mcp import McpServer
from orchestrator.project.secrets import of_forge
from orchestrator.project.service import service
from orchestrator.sandbox.backend import Access, StepFolders
from orchestrator.sandbox.network import NetworkAccess, gateway_to_server
from orchestrator.sandbox.runner.routes import STEP_HEADER, Gateway
from orchestrator.workspace.files import write_beneath

FOLDER = "mcp"
_NO_PROXY = dict.fromkeys(("all://localhost", "all://127.0.0.1", "all://[::1]"))
"""Like the runner, we reach this machine directly, whatever HTTP_PROXY says."""
_INITIALIZE = {
    "jsonrpc": "2.0",
    "id": 1,
    "method": "initialize",
    "params": {
        "protocolVersion": "2025-06-18",
        "capabilities": {},
        "clientInfo": {"name": "agent-flow", "version": "1"},
    },
}
# The server's input is held open until it answers, since it may drop a request when its input ends. An error is an
# answer too: a server that speaks only the stateless revision gives one.
_ASK = """\
read -r request
pipes=$HOME/.mcp-$$
command -p rm -f "$pipes-in" "$pipes-out"; command -p mkfifo "$pipes-in" "$pipes-out" || exit
/bin/sh "$1" <"$pipes-in" >"$pipes-out" &
exec 3>"$pipes-in" 4<"$pipes-out"
command -p rm "$pipes-in" "$pipes-out"
(printf '%s\\n' "$request" >&3) 2>/dev/null
while read -r line <&4; do
  case $line in *'"jsonrpc"'*) case $line in *'"result"'* | *'"error"'*) exit 0 ;; esac ;; esac
done
wait $! || exit
echo "It ended without an answer."; exit 1
"""


@dataclass(frozen=True)
class ServerAccess:
    server: McpServer
    env: Mapping[str, str]
    """The values of the variables that `server` names."""
    files: Sequence[Path] = ()
    hosts: Sequence[str] = ()
    gateway: Gateway | None = None
    token: str = ""
    """What the gateway puts in place of its placeholder."""


@dataclass(frozen=True)
class AgentServers:
    """The MCP servers of one agent."""

    reachable: Sequence[ServerAccess] = ()
    failed: Sequence[str] = ()
    """The names of the servers that it was meant to have, and has not."""

    @property
    def env(self) -> dict[str, str]:
        return {name: value for access in self.reachable for name, value in access.env.items()}

    @property
    def files(self) -> list[Path]:
        return [file for access in self.reachable for file in access.files]

    def added_to(self, allowed: NetworkAccess) -> NetworkAccess:
        return replace(
            allowed,
            hosts=[*allowed.hosts, *(host for access in self.reachable for host in access.hosts)],
            servers={access.gateway: access.token for access in self.reachable if access.gateway},
        )


@service
class McpConnector:
    """Its methods raise SetupError, with the reason why the server cannot be used."""

    launcher: ProgramLauncher
    root: Root
    folders: StepFolders
    name: str

    @property
    def table(self) -> McpConfig:
        return self.launcher.config.mcp[self.name]

    def access(self) -> ServerAccess:
        return self._over_http(self.table.url) if self.table.url else self._over_stdio()

    def trial(self, access: ServerAccess) -> Program:
        """For stdio: a program that starts the server as the agent will, and succeeds once it answers."""
        return Program(
            ["/bin/sh", "-c", _ASK, "mcp", str(access.server.script)],
            Access(self.folders, writable=False, programs=access.files),
            access.env,
            json.dumps(_INITIALIZE) + "\n",
            network_access=NetworkAccess(hosts=access.hosts, table=f"mcp.{self.name}"),
            timeout=self.table.timeout,
        )

    def check_trial(self, result: CommandResult) -> None:
        if not result.passed:
            late = result.overrun and result.overrun.replace("the gate's timeout", f"mcp.{self.name}.timeout")
            raise _unusable(f"it did not answer: {replace(result, overrun=late).detail}")

    def check_url(self) -> None:
        """Begin a session from outside the sandbox, and end it."""
        import httpx

        url, headers = str(self.table.url), self._headers(self._token())
        try:
            with httpx.Client(headers=headers, timeout=self.table.timeout, mounts=_NO_PROXY) as client:
                accept = {"Accept": "application/json, text/event-stream"}
                with client.stream("POST", url, json=_INITIALIZE, headers=accept) as response:
                    session = response.headers.get("mcp-session-id")
                with suppress(httpx.HTTPError):
                    if session:
                        client.delete(url, headers={"Mcp-Session-Id": session})
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise _unusable(f"{url} does not answer: {one_line(str(error) or type(error).__name__)}") from None
        status, kind = response.status_code, response.headers.get("content-type", "")
        if response.has_redirect_location:
            raise _unusable(f"{url} redirects. Set url to where it leads: {one_line(response.headers['location'])}")
        if status in (401, 403):
            advice = f"Check {self.table.token_env}." if self.table.token_env else "Give it a token, with token_env."
            raise _unusable(f"{url} answers {status}. {advice}")
        # A server that speaks only the stateless revision answers 400.
        if status not in (200, 400) or not kind.startswith(("application/json", "text/event-stream")):
            raise _unusable(f"{url} answers {status}, and not as an MCP server on streamable HTTP does.")

    @property
    def _number(self) -> int:
        return list(self.launcher.config.mcp).index(self.name)

    def _variables(self, values: Mapping[str, str]) -> tuple[dict[str, str], dict[str, str]]:
        """A variable of ours for each name, and those variables' values. No name of a user's reaches the CLI itself."""
        ours = {name: f"AGENT_FLOW_MCP_{self._number}_{index}" for index, name in enumerate(values)}
        return ours, {ours[name]: value for name, value in values.items()}

    def _over_http(self, url: str) -> ServerAccess:
        token, gateway, sandbox = self._token(), None, self.launcher.sandbox
        if sandbox.confines:
            header = self.table.token_header or "Authorization"
            gateway, url = gateway_to_server(url, self._number, header, shares_loopback=sandbox.shares_loopback)
        proof = {STEP_HEADER: gateway.placeholder} if gateway and sandbox.shares_loopback else {}
        headers, env = self._variables(self._headers(gateway.placeholder if gateway and token else token) | proof)
        server = McpServer(self.name, self.table.timeout, url=url, headers=headers)
        return ServerAccess(server, env, gateway=gateway, token=token)

    def _token(self) -> str:
        token = _value_of(self.table.token_env).strip() if self.table.token_env else ""
        if not (token.isascii() and token.isprintable()):
            raise _unusable(f"{self.table.token_env} holds a line break, or another character that no token has.")
        config = self.launcher.config
        # With the forge's own MCP server, an agent could otherwise merge its change, or comment as the operator.
        if token and config.forge and token in (*of_forge(config), *self.launcher.forge_tokens()):
            raise _unusable(f"{self.table.token_env} holds the forge's token. Give it its own, which can only read.")
        return token

    def _headers(self, token: str) -> dict[str, str]:
        header = self.table.token_header
        credential = {header: token} if header else {"Authorization": f"Bearer {token}"}
        return self.table.headers | (credential if token else {})

    def _over_stdio(self) -> ServerAccess:
        table, inside = self.table, self.launcher.sandbox.inside(self.folders)
        program, arguments = find_program(table.command[0], self.root), with_scripts(table.command[1:], self.root)
        if not program:
            raise _unusable(
                f"{table.command[0]} is not {'an executable file' if '/' in table.command[0] else 'on PATH'}."
            )
        passed = {name: _value_of(name) for name in table.pass_env}
        for name, value in passed.items():
            if self.launcher.secrets.is_credential(value):
                raise _unusable(f"{name} holds a credential that must stay outside the sandbox. Give it its own token.")
        ours, env = self._variables(passed)
        fixed = table.env | {"AGENT_FLOW_CHECKOUT": str(inside.checkout)}
        lines = [
            # Started in the checkout, `python -m` or `npx` would run the change's code.
            f"cd {shlex.quote(str(inside.packet / FOLDER))} || exit",
            *(f"export {name}={shlex.quote(value)}" for name, value in fixed.items()),
            *(f'export {name}="${variable}"' for name, variable in ours.items()),
            f"exec {shlex.join([*map(str, program), *arguments])}",
        ]
        script = f"{FOLDER}/{self.name}.sh"
        write_beneath(self.folders.packet, script, "\n".join(lines) + "\n")
        server = McpServer(self.name, table.timeout, str(inside.packet / script), list(env))
        return ServerAccess(server, env, [*program, *named_files(arguments)], table.hosts)


def _value_of(variable: str) -> str:
    if not (value := os.environ.get(variable, "")).strip():
        raise _unusable(f"{variable} is not set.")
    return value


def _unusable(reason: str) -> SetupError:
    return SetupError("no_mcp_server", reason)
