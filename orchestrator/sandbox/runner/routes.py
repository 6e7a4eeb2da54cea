"""The rules for where a step may connect."""

import ipaddress
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple
from urllib.parse import urlsplit

Scope = Literal["public", "private", "local"]
"""Kinds of address. `local` is loopback and link-local. A rule with one scope also allows those before it."""
SCOPES: tuple[Scope, ...] = ("public", "private", "local")
PROXY_PORT = 47110
PROXY_USER = "step"
STEP_HEADER = "X-Agent-Flow-Step"
"""Carries a gateway's placeholder when there is no token for it to stand for. It is not passed on."""


def scope_of(address: str) -> Scope:
    ip = ipaddress.ip_address(address.partition("%")[0])
    if isinstance(ip, ipaddress.IPv6Address):
        translated = ip in ipaddress.ip_network("64:ff9b::/96") and ipaddress.IPv4Address(ip.packed[-4:])
        ip = ip.ipv4_mapped or ip.sixtofour or translated or ip
    if ip.is_loopback or ip.is_link_local or ip.is_unspecified or ip.is_multicast:
        return "local"
    return "public" if ip.is_global else "private"


def is_address(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True


class Target(NamedTuple):
    host: str
    port: int

    @classmethod
    def of(cls, url: str) -> "Target":
        """Raises ValueError if it names no host."""
        parts = urlsplit(url)
        host = (parts.hostname or "").removesuffix(".")
        if not 0 < len(host) < 256 or host.strip("abcdefghijklmnopqrstuvwxyz0123456789_.:-"):
            raise ValueError("it names no host")
        return cls(host, parts.port or (443 if parts.scheme == "https" else 80))

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


class Rule(NamedTuple):
    host: str
    """A name, an address, `*.name` or `*`."""
    port: int | None
    scope: Scope
    """The most sensitive kind of address that the name may resolve to."""

    @classmethod
    def configured(cls, entry: str) -> "Rule":
        """The rule for an entry of `hosts`. A name's owner decides what it resolves to, so vaguer entries get less."""
        parts = urlsplit(f"//{entry}")
        host = (parts.hostname or "").removesuffix(".")
        exact = host == "localhost" or is_address(host)
        return cls(host, parts.port, "local" if exact else "public" if "*" in host else "private")

    @classmethod
    def for_url(cls, url: str) -> "Rule":
        return cls(*Target.of(url), "local")

    @property
    def is_loopback(self) -> bool:
        return self.host == "localhost" or (is_address(self.host) and ipaddress.ip_address(self.host).is_loopback)

    def covers(self, target: Target) -> bool:
        named = target.host.endswith(self.host[1:]) if self.host.startswith("*") else target.host == self.host
        return named and self.port in (None, target.port)


class Gateway(NamedTuple):
    """A port in the sandbox that leads to the model or an MCP server, and swaps the placeholder for the key."""

    port: int
    url: str
    placeholder: str
    header: str = ""
    """A header that may hold the placeholder, besides those that usually hold a credential."""


class Network(NamedTuple):
    rules: Sequence[Rule] = ()
    listings: Sequence[str] = ()
    """Pages of package indexes. The hosts that they link to, where the files are, may be reached too."""
    gateway: Gateway | None = None
    certificates: Sequence[str] = ()
    """Files of certificate authorities to trust, besides the system's."""
    table: str = "sandbox"
    """The config table whose `hosts` would allow more. It is empty if none would."""
    servers: Sequence[Gateway] = ()
    """The gateways to MCP servers."""
    models: Sequence[str] = ()
    """The URLs of the model that it reaches without the gateway. What they send counts as the program's activity."""
    port: int = PROXY_PORT
    secret: str = ""
    """Set if other steps can reach these ports. The proxy then wants it as a password, and each gateway wants its
    placeholder."""

    @property
    def forwarded(self) -> list[Target]:
        """The services on the machine's loopback that a program reaches at their own address."""
        return [Target(rule.host, rule.port) for rule in self.rules if rule.is_loopback and rule.port]

    @classmethod
    def parse(cls, fields: list[Any]) -> "Network":
        rules, listings, gateway, *rest = fields
        network = cls([Rule(*rule) for rule in rules], listings, gateway and Gateway(*gateway), *rest)
        return network._replace(servers=[Gateway(*server) for server in network.servers])

    def remedy(self, entry: str) -> str:
        if not self.table:
            return "This program may have no network."
        return f'To allow it, put hosts = ["{entry}"] under [{self.table}].'
