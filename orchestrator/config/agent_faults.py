"""Faults in agents' settings. They are found when a file is loaded, so a config that a task has stored still opens."""

import re
from collections.abc import Iterator

from orchestrator.config.cli_options import argument_faults, variable_faults
from orchestrator.config.effort import levels_of
from orchestrator.config.harness import HarnessConfig
from orchestrator.config.mcp import server_faults
from orchestrator.config.settings import AgentConfig, Config

Fault = tuple[tuple[str | int, ...], str]
_VENDORS_KEYS = ("ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY", "OPENROUTER_API_KEY")
"""Each implies its vendor's address."""
_STARTS_ACP = re.compile(r"(\S*/)?(opencode acp|(qwen|gemini) (.* )?--(experimental-)?acp)( |$)")


def agent_faults(config: Config) -> Iterator[Fault]:
    for name in config.harnesses:
        table = config.harness(name)
        kind = table.kind or "command"
        yield from ((("harnesses", name, "args", at), text) for at, text in argument_faults(kind, table.args))
        for variable, text in variable_faults(kind, table.env, table.key_env):
            yield ("harnesses", name, "env", variable), text
        yield from _effort_faults(("harnesses", name), table, kind)
        yield from ((("harnesses", name, key), text) for key, text in _acp_faults(config, name, table))
    for key, agent, harness in _roles(config):
        if harness:
            yield from _effort_faults(key, agent, config.harness(harness).kind)
    spellings: dict[str, str] = {}
    for name, server in config.mcp.items():
        yield from ((("mcp", name, *key), text) for key, text in server_faults(name, server))
        if (first := spellings.setdefault(name.replace("-", "_"), name)) != name:
            yield ("mcp", name), f'the CLIs cannot tell it from "{first}". Rename one.'


def _acp_faults(config: Config, name: str, table: HarnessConfig) -> Iterator[tuple[str, str]]:
    if table.kind != "acp":
        keys = (key for key in ("files", "repository_config", "auth_method") if getattr(table, key))
        yield from ((key, 'only a harness with kind = "acp" takes it.') for key in keys)
        if _STARTS_ACP.match(" ".join(table.argv)):
            yield "argv", 'this starts an ACP agent, so set kind = "acp".'
        return
    models = [agent.model for agent in config.with_agents("", "").agents if agent.harness == name]
    has_model = table.model or (models and all(models))
    texts = {"argv": table.argv, "args": table.args, "env": table.env.values(), "files": table.files.values()}
    for key, values in texts.items():
        if key != "env" and any("{key}" in value for value in values):
            yield key, "{key} may stand only in env, since this is written to disk."
        if not has_model and any("{model}" in value for value in values):
            yield key, "it has {model}, so set model."
        if not (table.base_url or table.key_env in _VENDORS_KEYS) and any("{base_url}" in value for value in values):
            yield key, "it has {base_url}, so set base_url."


def _roles(config: Config) -> Iterator[tuple[tuple[str | int, ...], AgentConfig, str | None]]:
    """Each role's table, with its harness if the config decides that."""
    for role, agent in config:
        if isinstance(agent, AgentConfig):
            usual = config.implementer if role in ("implementer", "planner", "gardener") else config.reviewer
            yield (role,), agent, agent.harness or usual.harness
    for index, entry in enumerate(config.reviewers):
        yield ("reviewers", index), entry, entry.harness or config.reviewer.harness


def _effort_faults(key: tuple[str | int, ...], table: AgentConfig | HarnessConfig, kind: str | None) -> Iterator[Fault]:
    known = (*levels_of(kind), "default")
    if table.effort and table.effort not in known:
        yield (*key, "effort"), f'{kind} has no effort "{table.effort}". Choose from: {", ".join(known)}.'
