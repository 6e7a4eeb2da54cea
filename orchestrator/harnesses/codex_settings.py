"""The parts of Codex's config.toml for effort, MCP servers and skills."""

import json
import re

from orchestrator.harnesses.base import AgentRequest
from orchestrator.harnesses.mcp import McpServer
from orchestrator.sandbox.backend import environment
from orchestrator.sandbox.network import proxy_variables
from orchestrator.sandbox.runner.routes import Network

_REASONING_MODEL = re.compile(r"(.*/)?(gpt-([5-9]|daybreak|oss)|o\d|codex)(?!.*-chat)")
_MENTION = re.compile(r"\$([A-Za-z0-9_:-]+)")
_LINKED_MENTION = re.compile(r"\[(?=\$[A-Za-z0-9_:-]+\]\s*\([^)]{0,4096}?skill)", re.IGNORECASE)


def toml_value(value: str | list[str]) -> str:
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def effort_setting(request: AgentRequest) -> str:
    """Codex sends it to any model, and one that does not reason refuses the request."""
    effort, model = request.effort, request.model
    if effort and (effort.is_configured or model is None or _REASONING_MODEL.match(model)):
        return f"model_reasoning_effort = {toml_value(effort.level)}"
    return ""


def mcp_tables(request: AgentRequest) -> str:
    return "".join(_mcp_table(server, request) for server in request.servers)


def _mcp_table(server: McpServer, request: AgentRequest) -> str:
    lines = [
        f"[mcp_servers.{server.name}]",
        "required = true",  # Otherwise Codex neither waits for it nor says that it failed.
        f"startup_timeout_sec = {server.timeout}",
        'default_tools_approval_mode = "approve"',
        'omit_tools_from = ["deferred"]',  # Otherwise the model sees no tool until it has searched for one.
    ]
    if server.url:
        headers = ", ".join(f"{header} = {toml_value(variable)}" for header, variable in server.headers.items())
        lines += [f"url = {toml_value(server.url)}", f"env_http_headers = {{ {headers} }}"]
    else:
        names = [*environment(request.inside, (), proxy_variables(Network())), *server.variables]
        lines += [
            'command = "/bin/sh"',
            f"args = {toml_value([str(server.script)])}",
            f"env_vars = {toml_value(names)}",
        ]
    return "\n".join(lines) + "\n"


def without_skills(prompt: str) -> tuple[str, str]:
    """The prompt, and tables that turn off every skill that it could name.

    Even with its list of skills turned off, Codex loads one from the checkout when the prompt has `$name`, or
    `[$word](path)`. A change could put either in its own diff.
    """
    names = dict.fromkeys(_MENTION.findall(prompt))
    tables = "".join(f'[[skills.config]]\nname = "{name}"\nenabled = false\n' for name in names)
    return _LINKED_MENTION.sub("[ ", prompt), tables
