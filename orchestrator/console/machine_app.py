"""The console of `serve --all`: the front page, and each repository's own application under /r/NAME.

To a visitor whose token is not for a repository, it answers exactly as it does for a name that nobody has.
"""

import re
from contextlib import suppress
from dataclasses import dataclass, replace

import anyio
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from orchestrator.config.loading import load_machine_config
from orchestrator.console import app, machine_pages
from orchestrator.console.auth import AuthMiddleware, no_valid_token
from orchestrator.console.machine_listener import RepositoryConsole
from orchestrator.console.routing import Call, Document, Routes
from orchestrator.console.survey import Served, not_served, visible
from orchestrator.console.visitors import Issuer, OwnTokens, Site, visitor_of
from orchestrator.domain.access import Access
from orchestrator.domain.errors import FlowError, SetupError
from orchestrator.machine.tokens import MachineTokens

_PREFIX = re.compile(r"/r/([A-Za-z0-9._-]+)(?=/|\Z)")
_ELSEWHERE = Routes()
"""What is under a prefix for a visitor who is not let into a repository there."""


@_ELSEWHERE.get("/{path:path}")
@_ELSEWHERE.post("/{path:path}")
def _refuse(call: Call) -> Response:
    if (visitor := visitor_of(call.request)) is None:
        raise no_valid_token()
    for entry in visible(call.request.state.served, visitor.access):
        if entry.name == call.request.state.repository:
            raise SetupError("not_served", f"{entry.name} is not served. {not_served(entry).message}")
    raise machine_pages.no_such_repository()


class _QuietTokens(OwnTokens):
    """A stranger must not be told of a store's trouble, which would show that the repository is there."""

    def holder(self, token: str) -> Access | None:
        with suppress(FlowError):
            return super().holder(token)
        return None

    def redeem(self, link: str) -> Access | None:
        with suppress(FlowError):
            return super().redeem(link)
        return None


@dataclass(frozen=True)
class _Mounted:
    console: RepositoryConsole
    site: Site
    routes: ASGIApp
    elsewhere: ASGIApp
    """With threads of its own, since signing in waits for this repository's store."""


class MachineApplication:
    def __init__(self, served: Served, public_url: str | None, closing: anyio.Event) -> None:
        self._served, self._last_public_url = served, public_url
        tokens = MachineTokens()
        self._site = Site(self._public_url, [Issuer(tokens.cookie_name, tokens)], app.checking_threads())
        health = Route("/healthz", lambda request: Document({"ok": True}))
        self._front = AuthMiddleware(app.with_routes([*machine_pages.ROUTES, health], closing), self._site)
        self._elsewhere = app.with_routes(_ELSEWHERE, closing)
        self._mounted: dict[str, _Mounted] = {}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        state = scope.setdefault("state", {})
        state["served"] = self._served
        if (prefix := _PREFIX.match(scope["path"])) is None:
            await self._front(scope, receive, send)
        elif prefix[0] == scope["path"]:  # The pages' addresses are relative, and need the slash.
            await RedirectResponse(f"./{prefix[1]}/")(scope, receive, send)
        else:
            scope["root_path"], state["repository"] = prefix[0], prefix[1]
            await self._under_prefix(prefix[1])(scope, receive, send)

    def _under_prefix(self, name: str) -> ASGIApp:
        if (mounted := self._mount(name)) is None:
            return AuthMiddleware(self._elsewhere, self._site)

        async def by_token(scope: Scope, receive: Receive, send: Send) -> None:
            visitor = visitor_of(Request(scope))
            is_let_in = visitor and visitor.access.reaches(mounted.console.entry.id)
            await (mounted.routes if is_let_in else mounted.elsewhere)(scope, receive, send)

        return AuthMiddleware(by_token, mounted.site)

    def _mount(self, name: str) -> _Mounted | None:
        self._mounted = {key: each for key, each in self._mounted.items() if self._served.get(key) is each.console}
        if name not in self._mounted and (console := self._served.get(name)):
            issuers = [*self._site.issuers, Issuer.of(console.project, _QuietTokens)]
            site = replace(self._site, issuers=issuers, threads=app.checking_threads(), repository_id=console.entry.id)
            routes = app.repository_routes(console.project, console.closing)
            self._mounted[name] = _Mounted(console, site, routes, app.with_routes(_ELSEWHERE, console.closing))
        return self._mounted.get(name)

    def _public_url(self) -> str | None:
        with suppress(SetupError):  # As elsewhere, the last good config stays in use.
            self._last_public_url = load_machine_config("console").console.public_url
        return self._last_public_url
