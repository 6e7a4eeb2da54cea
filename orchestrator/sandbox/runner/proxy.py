"""A step's only way out of its network.

It serves three kinds of port: an HTTP proxy, gateways that add a key to requests for the model or an MCP server, and a
forward for each port of the host's loopback that the config allows.
"""

import binascii
import contextlib
import json
import re
import select
import socket
import threading
import time
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from urllib.parse import unquote, urlsplit

from orchestrator.sandbox.runner.http import CloseAfterResponse, Filter, Head, relay, respond
from orchestrator.sandbox.runner.masking import Masker
from orchestrator.sandbox.runner.outbound import Forbidden, Outbound
from orchestrator.sandbox.runner.routes import PROXY_USER, STEP_HEADER, Gateway, Network, Rule, Target

_MAX_CONNECTIONS = 256
_MAX_REFUSALS = 100
_HEAD_SECONDS = 120
_CREDENTIAL_HEADER = re.compile(r"auth|(^|-)(api)?key$|token$", re.IGNORECASE)
_ESTABLISHED = b"HTTP/1.1 200 Connection established\r\n\r\n"
Handler = Callable[[socket.socket], None]


class Proxy:
    def __init__(
        self, network: Network, keys: Mapping[int, str], refusals: Path, on_refusal: Callable[[], None]
    ) -> None:
        """`keys` has each gateway's, by its port."""
        self._on_refusal = on_refusal
        self.network, self._keys, self._refusals = network, keys, refusals
        self._outbound = Outbound(network)
        self._models = {Target.of(url) for url in network.models}
        self.last_heard = 0.0
        """When the model last sent anything, by the monotonic clock. Some CLIs print nothing while it thinks."""
        self._refused: set[Target] = set()
        self._free_slots = threading.Semaphore(_MAX_CONNECTIONS)
        # Clients do not use a proxy for loopback, so each allowed port there gets a listener of its own.
        self._handlers: dict[int, Handler] = {to.port: partial(self._forward, to) for to in network.forwarded}
        self._handlers[network.port] = self._proxy
        self._gateways = {gateway.port: gateway for gateway in (network.gateway, *network.servers) if gateway}
        self._handlers |= {port: partial(self._gateway, gateway) for port, gateway in self._gateways.items()}

    @property
    def ports(self) -> list[int]:
        return list(self._handlers)

    @property
    def own_ports(self) -> list[int]:
        """Without the forwards, which a program on the machine's own loopback does not need."""
        return [self.network.port, *self._gateways]

    def serve(self, listeners: list[socket.socket]) -> None:
        """Serve in the background until the process exits. Each listener is on one of `ports`."""
        handlers = {listener: self._handlers[listener.getsockname()[1]] for listener in listeners}
        threading.Thread(target=self._accept, args=(handlers,), daemon=True).start()

    def _accept(self, handlers: dict[socket.socket, Handler]) -> None:
        while True:
            for listener in select.select(list(handlers), [], [])[0]:
                self._free_slots.acquire()
                try:
                    client, _ = listener.accept()
                    threading.Thread(target=self._handle, args=(handlers[listener], client), daemon=True).start()
                except (OSError, RuntimeError):  # Out of descriptors or threads, for now.
                    self._free_slots.release()
                    time.sleep(0.1)

    def _handle(self, handler: Handler, client: socket.socket) -> None:
        client.settimeout(_HEAD_SECONDS)
        with client, contextlib.suppress(OSError):
            try:
                handler(client)
            except Forbidden as refusal:
                respond(client, "403 Refused by the agent-flow sandbox", self._record(refusal))
            except ValueError as error:
                respond(client, "400 Bad Request", f"agent-flow's proxy cannot follow this request: {error}")
            except OSError as error:
                respond(client, "502 Bad Gateway", f"agent-flow's proxy could not connect: {error}")
        self._free_slots.release()

    def _heard(self, chunk: bytes) -> bytes:
        if chunk:
            self.last_heard = time.monotonic()
        return chunk

    def _listener_for(self, target: Target) -> Filter:
        return self._heard if target in self._models else bytes

    def _forward(self, target: Target, client: socket.socket) -> None:
        with contextlib.suppress(OSError), self._outbound.connect(target) as server:
            relay(client, server, change=self._listener_for(target))

    def _proxy(self, client: socket.socket) -> None:
        head, rest = Head.read(client)
        if self.network.secret and not _carries(head, _basic(PROXY_USER, self.network.secret)):
            challenge = ("Proxy-Authenticate", 'Basic realm="agent-flow"')
            respond(client, "407 Proxy Authentication Required", "Use the password in HTTPS_PROXY.", challenge)
            return
        method, url, _ = head.first.split(" ")
        tunnel = method == "CONNECT"
        target = Target.of(f"//{url}" if tunnel else url)
        if gateway := self._gateway_at(target):
            if tunnel:
                client.sendall(_ESTABLISHED)
                head, rest = Head.read(client)
            self._relay_with_key(gateway, client, head, rest)
        elif tunnel:
            with self._outbound.connect(target) as server:
                client.sendall(_ESTABLISHED)
                relay(client, server, rest, self._listener_for(target))
        else:
            with self._outbound.send_head(url, head) as server:
                relay(client, server, rest, CloseAfterResponse(self._listener_for(target)))

    def _gateway_at(self, target: Target) -> Gateway | None:
        """A gateway, if a proxy request is for its port or for the model's own plain-HTTP address."""
        if (model := self.network.gateway) and model.url.startswith("http:") and target == Target.of(model.url):
            return model
        return self._gateways.get(target.port) if Rule(*target, "local").is_loopback else None

    def _gateway(self, gateway: Gateway, client: socket.socket) -> None:
        self._relay_with_key(gateway, client, *Head.read(client))

    def _relay_with_key(self, gateway: Gateway, client: socket.socket, head: Head, rest: bytes) -> None:
        if self.network.secret and not _carries(head, gateway.placeholder):
            respond(client, "403 Refused by the agent-flow sandbox", "The request lacks this step's placeholder key.")
            return
        head = head.without([STEP_HEADER.lower()])
        asked, endpoint = urlsplit(head.first.split(" ")[1] if " " in head.first else ""), urlsplit(gateway.url)
        if not f"{asked.path}/".startswith(f"{endpoint.path}/") or ".." in unquote(asked.path):
            raise ValueError("it is not for this gateway's endpoint")
        # Any other credential is dropped. With a stranger's key, an agent could upload files to that account.
        key, names = self._keys[gateway.port], (name for name, _ in head.headers)
        credentials = {n for n in names if _CREDENTIAL_HEADER.search(n) or n.lower() == gateway.header.lower()}
        headers = [
            (name, value.replace(gateway.placeholder, key) if name in credentials else value)
            for name, value in head.headers
            if gateway.placeholder in value or name not in credentials
        ]
        # An error may quote the key, and we could not mask it in a compressed reply.
        request = Head(head.first, headers).with_header("Accept-Encoding", "identity")
        url = endpoint._replace(path=asked.path, query=asked.query).geturl()
        masker = Masker([key], same_length=True)
        listen = self._heard if gateway == self.network.gateway else bytes
        with self._outbound.send_head(url, request, Rule.for_url(gateway.url)) as server:
            relay(client, server, rest, CloseAfterResponse(lambda chunk: masker.feed(listen(chunk))))

    def _record(self, refusal: Forbidden) -> str:
        """Log a refusal for the supervisor, and return the text for the client."""
        remedy = self.network.remedy(refusal.entry)
        if refusal.target not in self._refused and len(self._refused) < _MAX_REFUSALS:
            self._refused.add(refusal.target)
            with self._refusals.open("a") as log:
                log.write(json.dumps([str(refusal.target), remedy]) + "\n")
            self._on_refusal()
        return f"agent-flow's sandbox refused {refusal.target}. {remedy}"


def _basic(user: str, password: str) -> str:
    return binascii.b2a_base64(f"{user}:{password}".encode(), newline=False).decode()


def _carries(head: Head, secret: str) -> bool:
    """Whether a header's value ends in this word."""
    from hmac import compare_digest  # Only a proxy on a shared loopback needs it.

    return any(compare_digest(value.rpartition(" ")[2].encode(), secret.encode()) for _, value in head.headers)
