"""Tells whether two harnesses, perhaps of different repositories, spend from the same account."""

import hashlib
import shutil

from orchestrator.config.harness import BUILT_IN, NEED_NO_TABLE, OPENCODE
from orchestrator.config.settings import Config
from orchestrator.domain.errors import SetupError


def default_harnesses() -> tuple[str, ...]:
    """Those that need no table. OpenCode is left out where it is not installed, so that its adapter is not loaded."""
    return NEED_NO_TABLE if shutil.which(OPENCODE) else BUILT_IN


def credential_id(config: Config, name: str) -> str | None:
    """A hash of the CLI, its endpoints, any Google project, and its key or login. None if it lacks its credential.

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
    key, plan = connection.key, connection.subscription
    secret = key[1] if key else (plan.login.file, *plan.login.lent) if plan else (*table.argv, *table.args)
    account = (table.kind, connection.urls, connection.env.get("GOOGLE_CLOUD_PROJECT"), secret)
    return hashlib.sha256(ascii(account).encode()).hexdigest()[:16]
