"""Where a harness's model is, and what it signs in with."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from orchestrator.config.harness import HarnessConfig, Provider
from orchestrator.domain.errors import SetupError
from orchestrator.sandbox.runner.login_lease import Login
from orchestrator.sandbox.runner.routes import Target

Variables = Mapping[str, str]
"""The user's variables, stripped, and without the empty ones."""
Key = tuple[str, str]
"""Where a credential was found, which is usually a variable's name, and its value."""
NO_KEY = "unused"
"""For a gateway that wants no key, since the CLIs insist on one."""
NO_METADATA = {"AWS_EC2_METADATA_DISABLED": "true", "METADATA_SERVER_DETECTION": "none"}
"""Without these, the cloud libraries in the CLIs ask the machine's metadata service for its identity."""


@dataclass(frozen=True)
class Subscription:
    """A login that the user has saved in a file, and the endpoints that the CLI needs in order to use it."""

    login: Login
    endpoints: Sequence[str]


@dataclass(frozen=True)
class Endpoint:
    url: str
    named_by: str = ""
    """The config key or the variable that gives it. It is empty for the vendor's own, which the CLI knows."""
    api_path: str | None = None
    """What follows `url` in the address of the API, if that is not what follows the vendor's."""


@dataclass(frozen=True)
class Connection:
    endpoint: Endpoint | None = None
    key: Key | None = None
    is_key_inside: bool = False
    """Whether the CLI itself must handle the key, so that no placeholder can stand in for it."""
    subscription: Subscription | None = None
    provider: Provider | None = None
    key_variable: str | None = None
    """The variable in which the CLI takes the key, if that is not its usual one."""
    env: Variables = field(default_factory=dict)
    """More variables that the CLI needs, such as a region."""
    other_secrets: Sequence[str] = ()
    unset: Sequence[str] = ()
    """Variables that `sandbox.env` must not pass to the CLI, which would then look for another credential."""

    @property
    def secrets(self) -> list[str]:
        """As they are now: a login's tokens may be renewed."""
        if plan := self.subscription:
            with suppress(OSError, ValueError):
                return plan.login.secrets(plan.login.read())
        return [self.key[1], *self.other_secrets] if self.key else []

    @property
    def named_url(self) -> str | None:
        return self.endpoint.url if self.endpoint and self.endpoint.named_by else None

    @property
    def urls(self) -> list[str]:
        """All the addresses to which its credential may be sent."""
        if self.subscription:
            return list(dict.fromkeys(filter(None, [self.named_url, *self.subscription.endpoints])))
        return [self.endpoint.url] if self.endpoint else []


def first_set(variables: Variables, *names: str) -> Key | None:
    return next(((name, variables[name]) for name in names if name in variables), None)


def is_on(variables: Variables, name: str) -> bool:
    return variables.get(name, "").lower() in ("1", "true", "yes", "on")


def matching(variables: Variables, pattern: str) -> dict[str, str]:
    return {name: value for name, value in variables.items() if re.fullmatch(pattern, name)}


def named_endpoint(table: HarnessConfig, variables: Variables, *names: str) -> Endpoint | None:
    """`base_url`, or else the first of these variables. A bad one is an error: the key must not go to the vendor."""
    if table.base_url:
        return Endpoint(table.base_url, "base_url")
    if not (found := first_set(variables, *names)):
        return None
    name, url = found
    if not is_address(url) or re.search(r"[?#]|//[^/]*@", url):  # It is not quoted, since it may hold a password.
        advice = "such as https://gateway.example, with no user name or query"
        raise SetupError("bad_endpoint", f"{name} must be an address {advice}.")
    # OpenAI's libraries take the whole address, with any version in it.
    return Endpoint(url.rstrip("/"), name, "" if name == "OPENAI_BASE_URL" else None)


def is_address(url: str) -> bool:
    try:
        Target.of(url)
    except ValueError:
        return False
    return bool(re.fullmatch(r"https?://[!-~]+", url))


def region_in(found: Key) -> str:
    """It becomes part of the name of the host that is sent the credential."""
    if not re.fullmatch(r"[a-z0-9-]{1,40}", found[1]):
        raise SetupError("bad_endpoint", f"{found[0]} is not the name of a region.")
    return found[1]


def no_credential(name: str, *advice: str) -> SetupError:
    return SetupError("no_credential", " ".join(filter(None, [f"{name} has no credential.", *advice])))
