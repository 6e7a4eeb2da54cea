"""The secret values that agent-flow knows of, so that it can keep them out of what it writes."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from urllib.parse import quote

from orchestrator.config.settings import Config
from orchestrator.domain.errors import SetupError
from orchestrator.harnesses.credential_ids import default_harnesses
from orchestrator.harnesses.credentials import connect
from orchestrator.sandbox.runner.masking import MASK, SHORTEST_SECRET

_SECRET_NAME = re.compile(r"(^|_)((API)?KEY|TOKEN|SECRET|PASSWORD|PASSWD)($|_)", re.IGNORECASE)
_FORGE_VARIABLE = re.compile(r"(GH|GITHUB|GITEA|FORGEJO)(_ENTERPRISE)?_TOKEN")
_HarnessAndModel = tuple[str, str | None]


@dataclass(frozen=True)
class Secrets:
    credentials: frozenset[str] = frozenset()
    """The harnesses', the forge's and those of MCP servers on HTTP, which `sandbox.env` does not pass in."""
    others: frozenset[str] = frozenset()

    @classmethod
    def known(cls, config: Config, *credentials: str) -> "Secrets":
        named = (value.strip() for name, value in os.environ.items() if _SECRET_NAME.search(name))
        passed = (os.environ.get(name, "").strip() for server in config.mcp.values() for name in server.pass_env)
        others = frozenset(value for value in (*named, *passed) if not value.startswith(("/", "~")))
        in_use = _named_harnesses(config)
        ours = (*credentials, *of_forge(config), *_of_harnesses(config, in_use), *_of_mcp_servers(config))
        return cls(
            frozenset(filter(None, ours)), others.union(_of_harnesses(config, _unnamed_harnesses(config) - in_use))
        )

    @cached_property
    def spellings(self) -> list[str]:
        """Each as it is, in JSON and in a URL. The longest come first, since one may hold another."""
        values = (value for value in self.credentials | self.others if len(value) >= SHORTEST_SECRET)
        forms = {form for v in values for form in (v, json.dumps(v)[1:-1], quote(v, safe="", errors="replace"))}
        return sorted(forms, key=len, reverse=True)

    def mask(self, text: str) -> str:
        for spelling in self.spellings:
            text = text.replace(spelling, MASK.decode())
        return text

    def mask_bytes(self, data: bytes) -> bytes:
        for spelling in self.spellings:
            data = data.replace(os.fsencode(spelling), MASK)
        return data

    def is_credential(self, value: str) -> bool:
        return any(c == value.strip() or (len(c) >= SHORTEST_SECRET and c in value) for c in self.credentials)


def of_forge(config: Config) -> Iterator[str]:
    named = (config.forge.token_env, config.forge.webhook_secret_env) if config.forge else ()
    names = (*named, *filter(_FORGE_VARIABLE.fullmatch, os.environ))
    return (os.environ.get(name, "").strip() for name in names if name)


def _of_mcp_servers(config: Config) -> Iterator[str]:
    return (os.environ.get(server.token_env, "").strip() for server in config.mcp.values() if server.token_env)


def _named_harnesses(config: Config) -> set[_HarnessAndModel]:
    in_roles = {(agent.harness, agent.model) for agent in config.agents if agent.harness}
    return in_roles | {(name, None) for name in config.harnesses}


def _unnamed_harnesses(config: Config) -> set[_HarnessAndModel]:
    """Those that a role which names none may be given. Their credentials need not be in a variable."""
    writer, reviewer = config.implementer.harness, config.reviewer.harness
    names = (writer, reviewer) if writer and reviewer else default_harnesses()
    return {(name, agent.model) for agent in config.agents if not agent.harness for name in names}


def _of_harnesses(config: Config, harnesses: Iterable[_HarnessAndModel]) -> Iterator[str]:
    for name, model in harnesses:
        with suppress(SetupError):
            yield from connect(name, config.harness(name), model).secrets
