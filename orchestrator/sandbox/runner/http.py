"""The part of HTTP that the proxy needs: it parses a message's head, and then copies bytes in both directions."""

import contextlib
import select
import socket
from collections.abc import Callable, Iterable
from typing import NamedTuple

_MAX_HEAD_BYTES = 64 * 1024
_HOP_BY_HOP = ("connection", "keep-alive", "proxy-connection", "proxy-authorization")
Filter = Callable[[bytes], bytes]


class Head(NamedTuple):
    """The first line and the headers of a request or a response."""

    first: str
    headers: list[tuple[str, str]]

    @classmethod
    def read(cls, source: socket.socket) -> tuple["Head", bytes]:
        """Returns the head, and the bytes that were read after it."""
        data = b""
        while b"\r\n\r\n" not in data:
            chunk = source.recv(1 << 16)
            if not chunk or len(data) > _MAX_HEAD_BYTES:
                raise ConnectionError("no whole HTTP head came")
            data += chunk
        head, _, rest = data.partition(b"\r\n\r\n")
        return cls.parse(head), rest

    @classmethod
    def parse(cls, data: bytes) -> "Head":
        first, *lines = (line.decode("latin-1") for line in data.splitlines() or [b""])
        return cls(first, [(name, value.strip()) for name, _, value in (line.partition(":") for line in lines)])

    def without(self, names: Iterable[str]) -> "Head":
        return Head(self.first, [(name, value) for name, value in self.headers if name.lower() not in names])

    def with_header(self, name: str, value: str) -> "Head":
        return Head(self.first, [*self.without([name.lower()]).headers, (name, value)])

    def with_connection_close(self) -> "Head":
        """Allow only one exchange on the connection, so that we never need to find where a body ends."""
        upgrades = any(name.lower() == "upgrade" and value.lower() == "websocket" for name, value in self.headers)
        return self.without(_HOP_BY_HOP).with_header("Connection", "Upgrade" if upgrades else "close")

    def __bytes__(self) -> bytes:
        return "\r\n".join([self.first, *(f"{name}: {value}" for name, value in self.headers), "", ""]).encode(
            "latin-1"
        )


class CloseAfterResponse:
    """A filter that makes a response say that its connection will close."""

    def __init__(self, then: Filter = bytes) -> None:
        self._then = then
        self._waiting: bytes | None = b""

    def __call__(self, chunk: bytes) -> bytes:
        passed = b""
        if self._waiting is None:
            return self._then(chunk)
        self._waiting += chunk
        while b"\r\n\r\n" in self._waiting:
            head, end, self._waiting = self._waiting.partition(b"\r\n\r\n")
            if head[9:12] not in (b"100", b"102", b"103"):
                passed += bytes(Head.parse(head).with_connection_close()) + self._waiting
                self._waiting = None
                break
            passed += head + end
        if self._waiting and len(self._waiting) > _MAX_HEAD_BYTES:
            raise ConnectionError("no whole HTTP head came")
        return passed and self._then(passed)


def respond(client: socket.socket, status: str, text: str, *more: tuple[str, str]) -> None:
    body = f"{text}\n".encode()
    headers = [("Content-Type", "text/plain"), ("Content-Length", str(len(body))), ("Connection", "close")]
    client.sendall(bytes(Head(f"HTTP/1.1 {status}", [*headers, *more])) + body)
    # CloseAfterResponse with a request's body unread would reset the connection and lose the response.
    client.shutdown(socket.SHUT_WR)
    client.settimeout(1)
    while client.recv(1 << 16):
        pass


class _Direction:
    """One of the two directions of a relay."""

    def __init__(self, source: socket.socket, sink: socket.socket, pending: bytes, change: Filter) -> None:
        self.source, self.sink, self.pending, self.change = source, sink, pending, change
        self.open = True
        self.abandoned = False
        """Whether it was the source that closed or failed, rather than the sink."""

    def move(self) -> bool:
        """Returns whether anything could be done without waiting."""
        try:
            if self.pending:
                self.pending = self.pending[self.sink.send(self.pending) :]
            elif self.open:
                chunk = self.source.recv(1 << 16)
                self.pending, self.open = self.change(chunk), bool(chunk)
                self.abandoned = not chunk
            else:
                return False
        except OSError as error:
            # Matched by name, because importing ssl would double what most runners cost.
            if isinstance(error, BlockingIOError) or type(error).__name__.startswith("SSLWant"):
                return False
            self.pending, self.open, self.abandoned = b"", False, not self.pending
        if self.is_over and type(self.sink) is socket.socket:
            with contextlib.suppress(OSError):
                self.sink.shutdown(socket.SHUT_WR)
        return True

    @property
    def is_over(self) -> bool:
        return not (self.open or self.pending)


def relay(client: socket.socket, server: socket.socket, sent: bytes = b"", change: Filter = bytes) -> None:
    """Copy bytes both ways until the server is done. `sent` goes to the server first, and `change` filters its replies.

    One thread does both directions, because two cannot share a TLS connection.
    """
    flows = up, down = _Direction(client, server, sent, bytes), _Direction(server, client, b"", change)
    for end in (client, server):
        end.setblocking(False)
        end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    # TLS cannot be half closed. If the client leaves we close too, or the model would go on generating and billing.
    while not (down.is_over or (up.abandoned and type(server) is not socket.socket)):
        if not up.move() + down.move():
            reading = [flow.source for flow in flows if flow.open and not flow.pending]
            select.select(reading, [flow.sink for flow in flows if flow.pending], [])
