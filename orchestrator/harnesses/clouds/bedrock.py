"""Amazon Bedrock."""

import configparser
from dataclasses import replace
from pathlib import Path

from orchestrator.config.harness import HarnessConfig
from orchestrator.domain.errors import SetupError
from orchestrator.harnesses.connection import (
    NO_KEY,
    Connection,
    Endpoint,
    Key,
    Variables,
    first_set,
    is_on,
    named_endpoint,
    no_credential,
    region_in,
)

_BEARER, _SKIP_AUTH = "AWS_BEARER_TOKEN_BEDROCK", "CLAUDE_CODE_SKIP_BEDROCK_AUTH"
_KEY_ID, _SECRET, _SESSION = "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"
_URL_VARIABLES = ("ANTHROPIC_BEDROCK_BASE_URL", "AWS_ENDPOINT_URL_BEDROCK_RUNTIME")
_ADVICE = (
    f"For Bedrock, set {_BEARER}, or {_KEY_ID} and {_SECRET}, or name in AWS_PROFILE a profile that holds access "
    "keys. Single sign-on, assumed roles and an instance's role are not used."
)


def for_claude(name: str, table: HarnessConfig, variables: Variables) -> Connection:
    region = _region(variables)
    own = Endpoint(f"https://bedrock-runtime.{region}.amazonaws.com{'.cn' * region.startswith('cn-')}")
    env = {"CLAUDE_CODE_USE_BEDROCK": "1", "AWS_REGION": region}
    bedrock = Connection(named_endpoint(table, variables, *_URL_VARIABLES) or own, provider="bedrock", env=env)
    if is_on(variables, _SKIP_AUTH):  # A gateway holds the AWS credential, and may want a token of its own.
        key = first_set(variables, table.key_env or "ANTHROPIC_AUTH_TOKEN") or (_SKIP_AUTH, NO_KEY)
        if not bedrock.named_url:
            raise SetupError("bad_endpoint", f"{_SKIP_AUTH} is for a gateway. Set {_URL_VARIABLES[0]} too.")
        return replace(bedrock, key=key, key_variable=_BEARER)
    if bearer := first_set(variables, table.key_env or _BEARER):
        return replace(bedrock, key=bearer, key_variable=_BEARER)
    if table.key_env:
        raise no_credential(name, f"Set {table.key_env}.")
    source, keys = _access_keys(variables)
    if _KEY_ID not in keys or _SECRET not in keys:
        raise no_credential(name, _ADVICE)
    # The secret is never sent. The CLI signs each request with it.
    others = {variable: keys[variable] for variable in (_KEY_ID, _SESSION) if variable in keys}
    signing = replace(bedrock, key=(source, keys[_SECRET]), key_variable=_SECRET, is_key_inside=True)
    return replace(signing, env=env | others, other_secrets=list(others.values()), unset=("AWS_PROFILE", _SESSION))


def _region(variables: Variables) -> str:
    found: Key | None = first_set(variables, "AWS_REGION", "AWS_DEFAULT_REGION")
    if not found:
        source, profile = _profile(variables)
        found = f"The region of {source}", profile.get("REGION", "us-east-1")
    return region_in(found)


def _access_keys(variables: Variables) -> tuple[str, Variables]:
    """As in AWS's library for JavaScript, a profile that is asked for by name comes before the variables."""
    if _SECRET in variables and "AWS_PROFILE" not in variables:
        return _SECRET, variables
    source, profile = _profile(variables)
    return (source, profile) if _SECRET in profile else (_SECRET, variables)


def _profile(variables: Variables) -> tuple[str, Variables]:
    """Its name for messages, and its settings, in capitals as the variables have them."""
    name, settings = variables.get("AWS_PROFILE", "default"), dict[str, str]()
    for path, section in (
        (variables.get("AWS_CONFIG_FILE", "~/.aws/config"), name if name == "default" else f"profile {name}"),
        (variables.get("AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials"), name),
    ):
        parser = configparser.RawConfigParser(strict=False, inline_comment_prefixes=("#", ";"))
        try:
            parser.read(Path(path).expanduser(), encoding="utf-8-sig")
        except (configparser.Error, UnicodeError):  # The error is not shown, since it quotes a line.
            raise SetupError("no_credential", f"{path} is not a valid file of AWS profiles in UTF-8.") from None
        if parser.has_section(section):
            settings |= {key.upper(): value for key, value in parser.items(section) if value}
    # A profile that assumes a role holds the keys of another identity than the one that it stands for.
    return f"the AWS profile {name}", {k: v for k, v in settings.items() if k == "REGION" or "ROLE_ARN" not in settings}
