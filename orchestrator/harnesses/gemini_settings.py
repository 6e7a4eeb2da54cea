"""The parts of Gemini's settings and policy for effort and MCP servers."""

from orchestrator.harnesses.base import AgentRequest, Json
from orchestrator.harnesses.mcp import mcp_servers_json

_THINKING_TOKENS = {"low": 1024, "medium": 8192, "high": 24576}
"""For the 2.5 models. The last is the most that all of them take."""


def effort_settings(request: AgentRequest) -> Json:
    """Gemini has no flag for it. The models that it knows inherit from one of these two aliases."""
    if request.effort is None:
        return {}
    level = request.effort.level
    thinking = {
        "chat-base-2.5": {"thinkingBudget": _THINKING_TOKENS[level]},
        "chat-base-3": {"thinkingLevel": level.upper()},
    }
    aliases = {
        name: {"extends": "chat-base", "modelConfig": {"generateContentConfig": {"thinkingConfig": config}}}
        for name, config in thinking.items()
    }
    return {"modelConfigs": {"customAliases": aliases}}


def mcp_settings(request: AgentRequest) -> Json:
    return mcp_servers_json(request.servers)


def mcp_policy(request: AgentRequest) -> str:
    """Rules that let a read-only agent call its servers' tools."""
    rule = '[[rule]]\nmcpName = "{}"\ntoolName = "*"\ndecision = "allow"\npriority = 950\n'
    return "".join(rule.format(server.name) for server in request.servers)
