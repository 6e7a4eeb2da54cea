"""Checks the proxy's outgoing connections against the rules, and makes them."""

import contextlib
import os
import re
import socket
import threading
from base64 import b64encode
from functools import cached_property
from typing import TYPE_CHECKING
from urllib.parse import unquote, urlsplit

from orchestrator.sandbox.runner.http import Head
from orchestrator.sandbox.runner.routes import SCOPES, Network, Rule, Target, is_address, scope_of

if TYPE_CHECKING:
    import ssl

_CONNECT_SECONDS = 30
_LISTING_SECONDS = 10
_LISTING_BYTES = 1024 * 1024
_LINK = re.compile(r"""(?:href\s*=|"dl"\s*:)\s*["'](https?://[\w.:-]+)""")


class Forbidden(Exception):
    def __init__(self, target: Target, entry: str | None = None) -> None:
        self.target = target
        self.entry = entry or (target.host if target.port in (80, 443) and not is_address(target.host) else str(target))
        """The entry in the config's `hosts` that would allow it."""


class Outbound:
    def __init__(self, network: Network) -> None:
        self.network = network
        self._reading_listings = threading.Lock()

    def connect(self, target: Target, rule: Rule | None = None) -> socket.socket:
        """Raises Forbidden, or OSError. A name that is not allowed is not even looked up."""
        rules = [rule] if rule else self._rules_for(target)
        if not rules:
            raise Forbidden(target)
        upstream = _upstream_proxy(target)
        try:
            addresses = _addresses(target)
        except OSError:
            if not upstream:
                raise
            addresses = []  # The upstream proxy may be the only one that can resolve outside names.
        widest = max(SCOPES.index(rule.scope) for rule in rules)
        for found in addresses:
            if SCOPES.index(scope_of(found.host)) > widest and not self._is_named(found):
                raise Forbidden(target, str(found))
        if upstream:
            return _tunnel(upstream, target)
        # Connect to the addresses that were checked. A second lookup could give others (DNS rebinding).
        for found in addresses[:-1]:
            with contextlib.suppress(OSError):
                return socket.create_connection(found, _CONNECT_SECONDS / 6)
        return socket.create_connection(addresses[-1], _CONNECT_SECONDS)

    def send_head(self, url: str, head: Head, rule: Rule | None = None) -> socket.socket:
        """Connect to this URL and send a request's head. The caller relays the rest."""
        target, parts = Target.of(url), urlsplit(url)
        method, _, version = head.first.split(" ")
        path = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
        request = Head(f"{method} {path} {version}", head.headers).with_header("Host", parts.netloc.rpartition("@")[2])
        server = self.connect(target, rule)
        if parts.scheme == "https":
            server = self._tls.wrap_socket(server, server_hostname=target.host)
        server.sendall(bytes(request.with_connection_close()))
        return server

    def _is_named(self, address: Target) -> bool:
        return any(rule.host == address.host and rule.covers(address) for rule in self.network.rules)

    def _rules_for(self, target: Target) -> list[Rule]:
        if rules := [rule for rule in self.network.rules if rule.covers(target)]:
            return rules
        with self._reading_listings:
            return [rule for rule in self._linked_rules if rule.covers(target)]

    @cached_property
    def _linked_rules(self) -> list[Rule]:
        """Rules for the hosts that the package indexes link to. Each gets the scope of its index."""
        rules = []
        for listing in self.network.listings:
            with contextlib.suppress(OSError, ValueError):
                page = self._fetch(listing)
                index = Target.of(listing)
                scope = "public" if _upstream_proxy(index) else scope_of(_addresses(index)[0].host)
                rules += [Rule(*Target.of(link), scope) for link in set(_LINK.findall(page))]
        return rules

    def _fetch(self, url: str) -> str:
        from http.client import HTTPException, HTTPResponse

        head = Head("GET / HTTP/1.1", [("Accept", "text/html, */*"), ("User-Agent", "agent-flow")])
        with self.send_head(url, head, Rule.for_url(url)) as server, HTTPResponse(server) as response:
            server.settimeout(_LISTING_SECONDS)
            try:
                response.begin()
                if response.status != 200:
                    return f'href="{response.getheader("location")}"'
                return response.read(_LISTING_BYTES).decode(errors="replace")
            except HTTPException as error:
                raise ValueError(error) from None

    @cached_property
    def _tls(self) -> "ssl.SSLContext":
        import ssl

        context = ssl.create_default_context()
        for file in self.network.certificates:
            with contextlib.suppress(OSError):
                context.load_verify_locations(file)
        return context


def _addresses(target: Target) -> list[Target]:
    found = socket.getaddrinfo(target.host.encode(), target.port, type=socket.SOCK_STREAM)
    return [Target(str(address[0]), target.port) for *_, address in found]


def _upstream_proxy(target: Target) -> str | None:
    """The proxy that this machine's own environment names for the target, if any."""
    if (
        not any(name.lower() in ("http_proxy", "https_proxy") for name in os.environ)
        or Rule(*target, "local").is_loopback
    ):
        return None
    from urllib.request import getproxies, proxy_bypass

    proxies = getproxies()
    url = proxies.get("http") if target.port == 80 else proxies.get("https") or proxies.get("http")
    return None if not url or proxy_bypass(str(target)) else url if "://" in url else f"http://{url}"


def _tunnel(proxy: str, target: Target) -> socket.socket:
    parts, head = urlsplit(proxy), Head(f"CONNECT {target} HTTP/1.1", [("Host", str(target))])
    if parts.username:
        login = unquote(f"{parts.username}:{parts.password or ''}")
        head = head.with_header("Proxy-Authorization", f"Basic {b64encode(login.encode()).decode()}")
    server = socket.create_connection(Target.of(proxy), _CONNECT_SECONDS)
    server.sendall(bytes(head))
    reply, _ = Head.read(server)
    if reply.first[9:12] != "200":
        server.close()
        raise ConnectionError(f"this machine's proxy answered {reply.first[9:]}")
    return server
