"""What one program may reach, and the variables that send it through the runner's proxy."""

import os
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from urllib.parse import urlsplit

import certifi

from orchestrator.sandbox.backend import CERTIFICATE_VARIABLES
from orchestrator.sandbox.indexes import Indexes
from orchestrator.sandbox.runner.login_lease import Login
from orchestrator.sandbox.runner.routes import PROXY_PORT, Gateway, Network, Rule

_GATEWAY_PORT = PROXY_PORT + 1
_FIRST_SERVER_PORT = PROXY_PORT + 10
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


@dataclass(frozen=True)
class NetworkAccess:
    """The network access that one program is given."""

    packages: bool = False
    """Whether it may reach `sandbox.hosts` and the package indexes."""
    endpoints: Sequence[str] = ()
    """URLs that it reaches with a credential of its own."""
    hosts: Sequence[str] = ()
    """The harness's `hosts`."""
    table: str = "sandbox"
    """The config table that a refusal tells the operator to edit."""
    gateway: Gateway | None = None
    key: str = ""
    """The real API key, which the gateway adds."""
    login: Login | None = None
    servers: Mapping[Gateway, str] = field(default_factory=dict)
    """The gateways to MCP servers, each with the token that it adds."""

    def network(self, hosts: Sequence[str], indexes: Indexes) -> Network:
        rules = [
            *map(Rule.configured, (*self.hosts, *(hosts if self.packages else ()))),
            *map(Rule.for_url, (*self.endpoints, *indexes.urls)),
        ]
        certificates = (os.environ[name] for name in CERTIFICATE_VARIABLES if os.environ.get(name))
        trusted = dict.fromkeys((*certificates, certifi.where()))
        return Network(
            rules, indexes.listings, self.gateway, list(trusted), self.table, list(self.servers), self.endpoints
        )


NO_NETWORK = NetworkAccess(table="")
"""For a program to which no config can give any."""


def gateway_to(url: str) -> tuple[Gateway, str]:
    """A gateway to a model's endpoint, and its URL in the sandbox. An endpoint on loopback keeps its own URL."""
    parts, rule = urlsplit(url), Rule.for_url(url)
    placeholder = _placeholder()
    if parts.scheme == "http" and rule.is_loopback and rule.port:
        return Gateway(rule.port, url, placeholder), url
    return Gateway(_GATEWAY_PORT, url, placeholder), f"http://127.0.0.1:{_GATEWAY_PORT}{parts.path}"


def gateway_to_server(url: str, number: int, header: str) -> tuple[Gateway, str]:
    """The same for an MCP server. Each has a port of its own, since two may differ only in their paths."""
    gateway = Gateway(_FIRST_SERVER_PORT + number, url, _placeholder(), header)
    return gateway, urlsplit(url)._replace(scheme="http", netloc=f"127.0.0.1:{gateway.port}").geturl()


def _placeholder() -> str:
    return f"agent-flow-placeholder-{secrets.token_hex(8)}"


def proxy_variables(network: Network) -> dict[str, str]:
    # Loopback means the step's own and skips the proxy, unless the config allows every port of the host's loopback.
    forwarded = {rule.host for rule in network.rules if rule.port is None}
    direct = [name for name in _LOOPBACK if name not in forwarded]
    url = f"http://127.0.0.1:{PROXY_PORT}"
    usual = {"http_proxy": url, "https_proxy": url, "no_proxy": ",".join(direct)}
    java = " ".join(f"-D{s}.proxyHost=127.0.0.1 -D{s}.proxyPort={PROXY_PORT}" for s in ("http", "https"))
    return {
        **usual,
        **{name.upper(): value for name, value in usual.items()},
        "YARN_HTTP_PROXY": url,
        "YARN_HTTPS_PROXY": url,
        "GRADLE_OPTS": java,
        "MAVEN_OPTS": f"{java} -Daether.connector.http.useSystemProperties=true",
    }
