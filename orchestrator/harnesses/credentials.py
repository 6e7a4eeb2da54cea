"""Finds what a harness signs in with: a variable, else a key or a login that its CLI has saved."""

import os
from contextlib import suppress

from orchestrator.config.harness import HarnessConfig
from orchestrator.config.settings import Config
from orchestrator.domain.errors import SetupError
from orchestrator.harnesses.base import Subscription
from orchestrator.harnesses.kinds import HARNESSES


def credential(name: str, table: HarnessConfig, model: str | None) -> tuple[str, str] | None:
    """A harness's credential, as its variable's name and its value.

    Returns None if the harness has a saved login or needs no credential. Raises SetupError if it needs one and has
    none.
    """
    harness = HARNESSES[table.kind or "command"]
    if key := _key(table, model):
        if not (key[1].isascii() and key[1].isprintable()):
            raise SetupError("no_credential", f"{key[0]} holds a line break, or another character that no key has.")
        return key
    if subscription(table, model) or not (table.key_env or harness.key_variables):
        return None
    if table.base_url and not table.key_env:
        return harness.key_variables[0], "unused"  # A local gateway may want none, but the CLIs insist on one.
    names = " or ".join([table.key_env] if table.key_env else harness.keys_for(model or table.model))
    advice = [f"Set {names}." if names else "", "" if table.key_env else harness.login_advice]
    raise SetupError("no_credential", " ".join(filter(None, [f"{name} has no credential.", *advice])))


def subscription(table: HarnessConfig, model: str | None) -> Subscription | None:
    if table.key_env or _key(table, model):
        return None
    return HARNESSES[table.kind or "command"].subscription(table, model or table.model)


def login_tokens(config: Config) -> list[str]:
    tokens = []
    for name, model in {(agent.harness, agent.model) for agent in config.agents}:
        if name and (plan := subscription(config.harness(name), model)):
            with suppress(OSError, ValueError):
                tokens += plan.login.secrets(plan.login.read())
    return tokens


def _key(table: HarnessConfig, model: str | None) -> tuple[str, str] | None:
    harness, model = HARNESSES[table.kind or "command"], model or table.model
    for variable in [table.key_env] if table.key_env else harness.keys_for(model):
        if value := os.environ.get(variable, "").strip():
            return variable, value
    return None if table.key_env else harness.stored_key(model)
