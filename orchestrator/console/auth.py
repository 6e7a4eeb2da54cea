"""What every request must pass before any route sees it, and the headers on every response."""

import re
from urllib.parse import urlsplit

from anyio import to_thread
from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from orchestrator.actions.commands.table import COMMANDS
from orchestrator.console.routing import failure
from orchestrator.console.urls import route_path
from orchestrator.console.visitors import Site
from orchestrator.domain.errors import FlowError, Refused

_LOOPBACK = ("127.0.0.1", "localhost", "[::1]")
"""These are accepted on any port, since an SSH tunnel may use any."""
_PORT = re.compile(r":\d*$")
_OPEN_TO_ALL = re.compile(r"/(healthz|sign-in|static/[\w.-]+)")
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "form-action 'none'; base-uri 'none'; frame-ancestors 'none'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class AuthMiddleware:
    def __init__(self, app: ASGIApp, site: Site) -> None:
        self.app, self.site = app, site

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                caching = "no-cache" if route_path(scope).startswith("/static/") else "no-store"
                MutableHeaders(scope=message).update(_HEADERS | {"Cache-Control": caching})
            await send(message)

        request = Request(scope)
        try:
            await to_thread.run_sync(self._admit, request, limiter=self.site.threads)
        except FlowError as error:
            await failure(request, error)(scope, receive, send_guarded)
        else:
            await self.app(scope, receive, send_guarded)

    def _admit(self, request: Request) -> None:
        public = urlsplit((self.site.public_url() or "").lower())
        host = request.headers.get("host", "").lower()
        name = _PORT.sub("", host)
        if not name or name not in (*_LOOPBACK, _PORT.sub("", public.netloc)):
            raise Refused("foreign_host", "The console does not answer to this host name. Set console.public_url.")
        scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
        bearer = bearer.strip() if scheme.lower() == "bearer" else ""
        path = route_path(request.scope)
        is_open = _OPEN_TO_ALL.fullmatch(path)
        visitor = None if is_open and path.startswith("/static/") else self.site.visitor(request, bearer)
        request.state.site, request.state.visitor = self.site, visitor
        if not (visitor or is_open):
            raise no_valid_token()
        ours = {f"http://{host}"} if name in _LOOPBACK else set()
        ours |= {re.sub(r"^(http://.*):80$|^(https://.*):443$", r"\1\2", f"{public.scheme}://{public.netloc}")}
        if _is_cross_site(request, ours, has_bearer=bool(bearer)):
            raise Refused("cross_site", "Another site made this request. Behind a proxy, set console.public_url.")
        if visitor and visitor.access.read_only and not _only_reads(request.method, path):
            raise Refused("read_only", "This token can only read.")


def no_valid_token() -> Refused:
    return Refused("unauthorized", "This needs a valid token. `agent-flow console --json` prints one.")


def _only_reads(method: str, path: str) -> bool:
    """Any other request is taken to write, so a new route is closed to a read-only token without being listed."""
    if method in ("GET", "HEAD") or path in ("/sign-in", "/sign-out"):
        return True
    command = COMMANDS.get(path.removeprefix("/api/commands/"))
    return command is not None and not command.entry.writes


def _is_cross_site(request: Request, ours: set[str], *, has_bearer: bool) -> bool:
    """A browser sends the cookie for any site's request, so only our own pages may act with it. Links are fine."""
    if (origin := request.headers.get("origin")) is not None:
        return origin.lower() not in ours
    if request.method not in ("GET", "HEAD"):
        return not has_bearer
    foreign = request.headers.get("sec-fetch-site") in ("cross-site", "same-site")
    return foreign and request.headers.get("sec-fetch-dest") != "document"
