"""Tells whether two harnesses, perhaps of different repositories, spend from the same account."""

import hashlib

from orchestrator.config.settings import Config
from orchestrator.domain.errors import SetupError


def credential_id(config: Config, name: str) -> str | None:
    """A hash of the CLI, its endpoint and its key or login's file. None if the harness lacks its credential.

    A `command` harness with no key is taken to sign in by itself, so its arguments stand for the credential.
    """
    # Every look at the limits loads this file, and few need the adapters.
    from orchestrator.harnesses.credentials import connect

    table = config.harness(name)
    model = table.model or next((agent.model for agent in config.agents if agent.harness == name), None)
    try:
        connection = connect(name, table, model)
    except SetupError:
        return None
    key, plan, endpoint = connection.key, connection.subscription, connection.endpoint
    secret = key[1] if key else plan.login.file if plan else table.argv
    return hashlib.sha256(ascii((table.kind, endpoint and endpoint.url, secret)).encode()).hexdigest()[:16]
