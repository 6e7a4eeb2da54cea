"""Signed webhooks. A delivery only hurries the next poll: nothing in it is read, so none can be lost or forged."""

import hashlib
import hmac
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from orchestrator.config.forge import ForgeConfig
from orchestrator.domain.errors import SetupError

_LARGEST_DELIVERY = 25 * 2**20
"""GitHub's own cap."""


@contextmanager
def receiving(config: ForgeConfig, hurry: Callable[[], None]) -> Iterator[None]:
    secret = os.fsencode(os.environ.get(config.webhook_secret_env or "", "").strip())
    if not secret:
        raise SetupError("no_secret", f"{config.webhook_secret_env} is not set, so no webhook could be verified.")

    class Handler(BaseHTTPRequestHandler):
        timeout = 10

        def do_POST(self) -> None:
            with suppress(OSError):
                self.send_response(self._receive())
                self.send_header("Content-Length", "0")
                self.end_headers()

        def _receive(self) -> HTTPStatus:
            length = self.headers.get("Content-Length", "")
            if not (length.isdecimal() and len(length) < 10) or (left := int(length)) > _LARGEST_DELIVERY:
                return HTTPStatus.REQUEST_ENTITY_TOO_LARGE if length.isdecimal() else HTTPStatus.LENGTH_REQUIRED
            digest = hmac.new(secret, digestmod=hashlib.sha256)
            while left and (chunk := self.rfile.read(min(left, 65536))):
                digest.update(chunk)
                left -= len(chunk)
            signature = self.headers.get("X-Hub-Signature-256", "").encode()
            if not hmac.compare_digest(signature, f"sha256={digest.hexdigest()}".encode()):
                return HTTPStatus.UNAUTHORIZED
            hurry()
            return HTTPStatus.ACCEPTED

        def log_message(self, format: str, *args: object) -> None:
            pass

    try:
        server = ThreadingHTTPServer((config.webhook_host, config.webhook_port or 0), Handler)
    except OSError as error:
        problem = f"Cannot listen for webhooks on {config.webhook_host}:{config.webhook_port}: {error.strerror}."
        raise SetupError("no_webhooks", problem) from None
    with server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()
