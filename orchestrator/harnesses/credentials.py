"""Finds where a harness's model is, and what it signs in with: a variable, else a key or a login that is saved."""

import os
from contextlib import suppress

from orchestrator.config.harness import HarnessConfig
from orchestrator.domain.errors import SetupError
from orchestrator.harnesses.clouds.table import connect_to_cloud
from orchestrator.harnesses.connection import (
    NO_KEY,
    Connection,
    Endpoint,
    Key,
    Subscription,
    Variables,
    first_set,
    named_endpoint,
    no_credential,
)
from orchestrator.harnesses.kinds import harness_of


def connect(name: str, table: HarnessConfig, model: str | None) -> Connection:
    """Raises SetupError if the harness needs a credential and has none, or its endpoint is not an address."""
    harness = harness_of(table)
    saved = harness.saved_variables(table)
    variables = _filled({**os.environ, **saved})
    connection = connect_to_cloud(name, table, variables) or _direct(name, table, model, variables, _filled(saved))
    if (key := connection.key) and not (key[1].isascii() and key[1].isprintable()):
        raise SetupError("no_credential", f"{key[0]} holds a line break, or another character that no key has.")
    return harness.with_model_names(connection, variables)


def subscription(table: HarnessConfig, model: str | None) -> Subscription | None:
    with suppress(SetupError):
        return connect("", table, model).subscription
    return None


def _filled(variables: Variables) -> Variables:
    return {name: value.strip() for name, value in variables.items() if value.strip()}


def _direct(name: str, table: HarnessConfig, model: str | None, variables: Variables, saved: Variables) -> Connection:
    """To the vendor, or to a gateway that speaks the vendor's protocol."""
    harness, model = harness_of(table), model or table.model
    key = _key(table, model, variables)
    if not (key or table.key_env):
        # What a CLI has saved goes where its own settings say. A variable may be meant for another program's key.
        key, variables = harness.stored_key(model), saved
    if key:
        own = harness.endpoint(model, key[0])
        endpoint = named_endpoint(table, variables, harness.endpoint_variable(model, key[0]))
        return Connection(
            endpoint or (Endpoint(own) if own else None),
            key,
            is_key_inside=harness.is_login(key),
            key_variable=key[0] if key[0] == harness.bearer_variable else None,
        )
    if table.key_env:
        raise no_credential(name, f"Set {table.key_env}.")
    configured = named_endpoint(table, variables)  # Only `base_url`, since a saved login is the vendor's.
    if (plan := harness.subscription(table, model)) or not harness.needs_key(table):
        return Connection(configured, subscription=plan)
    if configured:
        return Connection(configured, (harness.key_variables[0], NO_KEY))
    names = " or ".join(harness.keys_for(model))
    raise no_credential(name, f"Set {names}." if names else "", harness.login_advice)


def _key(table: HarnessConfig, model: str | None, variables: Variables) -> Key | None:
    harness = harness_of(table)
    if table.key_env:
        return first_set(variables, table.key_env)
    # A gateway's token goes only to a gateway, and not to the table's if the variables name another.
    names, bearer = harness.keys_for(model), harness.bearer_variable
    if harness.endpoint_variable(model, bearer) in variables:
        names = names if table.base_url else [bearer, *names]
    elif table.base_url:
        names = [*names, bearer]
    return first_set(variables, *names)
