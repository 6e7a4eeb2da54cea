"""What every request must pass before any route sees it, and the headers on every response."""

import re
from urllib.parse import urlsplit

from anyio import to_thread
from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from orchestrator.console.routing import failure
from orchestrator.console.urls import route_path
from orchestrator.domain.errors import FlowError, Refused
from orchestrator.project.project import Project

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


def cookie_name(project: Project) -> str:
    """The name includes the repository, because a browser shares cookies between all the ports of one host."""
    return f"agent-flow-{project.repository.id}"


class AuthMiddleware:
    def __init__(self, app: ASGIApp, project: Project) -> None:
        self.app, self.project = app, project

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                caching = "no-cache" if route_path(scope).startswith("/static/") else "no-store"
                MutableHeaders(scope=message).update(_HEADERS | {"Cache-Control": caching})
            await send(message)

        request = Request(scope)
        try:
            await to_thread.run_sync(self._admit, request)
        except FlowError as error:
            await failure(request, error)(scope, receive, send_guarded)
        else:
            await self.app(scope, receive, send_guarded)

    def _admit(self, request: Request) -> None:
        public = urlsplit((self.project.config().console.public_url or "").lower())
        host = request.headers.get("host", "").lower()
        name = _PORT.sub("", host)
        if not name or name not in (*_LOOPBACK, _PORT.sub("", public.netloc)):
            raise Refused("foreign_host", "The console does not answer to this host name. Set console.public_url.")
        scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
        bearer = bearer.strip() if scheme.lower() == "bearer" else ""
        token = request.state.token = bearer or request.cookies.get(cookie_name(self.project), "")
        if not _OPEN_TO_ALL.fullmatch(route_path(request.scope)):
            request.state.operator = token and self.project.store.tokens.holder(token)
            if not request.state.operator:
                raise Refused("unauthorized", "This needs a valid token. `agent-flow console --json` prints one.")
        ours = {f"http://{host}"} if name in _LOOPBACK else set()
        ours |= {re.sub(r"^(http://.*):80$|^(https://.*):443$", r"\1\2", f"{public.scheme}://{public.netloc}")}
        if _is_cross_site(request, ours, has_bearer=bool(bearer)):
            raise Refused("cross_site", "Another site made this request. Behind a proxy, set console.public_url.")


def _is_cross_site(request: Request, ours: set[str], *, has_bearer: bool) -> bool:
    """A browser sends the cookie for any site's request, so only our own pages may act with it. Links are fine."""
    if (origin := request.headers.get("origin")) is not None:
        return origin.lower() not in ours
    if request.method not in ("GET", "HEAD"):
        return not has_bearer
    foreign = request.headers.get("sec-fetch-site") in ("cross-site", "same-site")
    return foreign and request.headers.get("sec-fetch-dest") != "document"
