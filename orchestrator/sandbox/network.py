"""What one program may reach, and the variables that send it through the runner's proxy."""

import os
import secrets
import socket
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count, islice
from urllib.parse import urlsplit

import certifi

from orchestrator.domain.errors import SetupError
from orchestrator.sandbox.backend import CERTIFICATE_VARIABLES
from orchestrator.sandbox.indexes import Indexes
from orchestrator.sandbox.runner.login_lease import Login
from orchestrator.sandbox.runner.routes import PROXY_PORT, PROXY_USER, Gateway, Network, Rule

_GATEWAY_PORT = PROXY_PORT + 1
_FIRST_SERVER_PORT = PROXY_PORT + 10
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_SHARED_PORTS = range(20_000, 32_000)
"""For a shared loopback. No system hands these out by itself, so a free one stays free until a runner takes it."""
_port_numbers = count(secrets.randbelow(len(_SHARED_PORTS)))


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


def gateway_to(url: str, *, shares_loopback: bool = False) -> tuple[Gateway, str]:
    """A gateway to a model's endpoint, and its URL in the sandbox. An endpoint on loopback keeps its own URL, if the
    step has a loopback of its own."""
    parts, rule = urlsplit(url), Rule.for_url(url)
    placeholder = _placeholder()
    if parts.scheme == "http" and rule.is_loopback and rule.port and not shares_loopback:
        return Gateway(rule.port, url, placeholder), url
    port = _free_port() if shares_loopback else _GATEWAY_PORT
    return Gateway(port, url, placeholder), f"http://127.0.0.1:{port}{parts.path}"


def gateway_to_server(url: str, number: int, header: str, *, shares_loopback: bool) -> tuple[Gateway, str]:
    """The same for an MCP server. Each has a port of its own, since two may differ only in their paths."""
    gateway = Gateway(_free_port() if shares_loopback else _FIRST_SERVER_PORT + number, url, _placeholder(), header)
    return gateway, urlsplit(url)._replace(scheme="http", netloc=f"127.0.0.1:{gateway.port}").geturl()


def with_own_port(network: Network) -> Network:
    """The same network, for a step that shares its loopback with others."""
    return network._replace(port=_free_port(), secret=secrets.token_hex(16))


def _free_port() -> int:
    for number in islice(_port_numbers, len(_SHARED_PORTS)):
        port = _SHARED_PORTS[number % len(_SHARED_PORTS)]
        with suppress(OSError), socket.socket() as trial:
            trial.bind(("127.0.0.1", port))
            return port
    raise SetupError("no_sandbox", "No port on 127.0.0.1 can be opened for a step's proxy.")


def _placeholder() -> str:
    return f"agent-flow-placeholder-{secrets.token_hex(8)}"


def proxy_variables(network: Network) -> dict[str, str]:
    # Loopback means the step's own and skips the proxy, unless the config allows every port of the host's loopback.
    forwarded = {rule.host for rule in network.rules if rule.port is None}
    direct = [name for name in _LOOPBACK if name not in forwarded]
    login = f"{PROXY_USER}:{network.secret}@" if network.secret else ""
    url = f"http://{login}127.0.0.1:{network.port}"
    usual = {"http_proxy": url, "https_proxy": url, "no_proxy": ",".join(direct)}
    properties = {"Host": "127.0.0.1", "Port": network.port}
    properties |= {"User": PROXY_USER, "Password": network.secret} if login else {}
    java = " ".join(f"-D{s}.proxy{name}={value}" for s in ("http", "https") for name, value in properties.items())
    java += " -Djdk.http.auth.tunneling.disabledSchemes=" if login else ""  # By default, Java sends no such password.
    return {
        **usual,
        **{name.upper(): value for name, value in usual.items()},
        "YARN_HTTP_PROXY": url,
        "YARN_HTTPS_PROXY": url,
        "GRADLE_OPTS": java,
        "MAVEN_OPTS": f"{java} -Daether.connector.http.useSystemProperties=true",
    }
