"""The console's ASGI application: every route, behind the middleware in `auth.py`."""

from collections.abc import Sequence
from pathlib import Path

import anyio
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from orchestrator.console import api, live, looks, metrics, pages, sign_in, task_routes
from orchestrator.console.auth import AuthMiddleware
from orchestrator.console.routing import Document, failure
from orchestrator.console.visitors import Issuer, Site
from orchestrator.domain.errors import SetupError
from orchestrator.project.project import Project

READING = (*pages.ROUTES, *task_routes.ROUTES, *metrics.ROUTES, Route("/live", live.changes))
"""Routes that change nothing."""
_THREADS = 4
"""The console has its own threads, so that slow pages cannot starve the scheduler."""
_CHECKING_THREADS = 2


def application(project: Project, closing: anyio.Event) -> ASGIApp:
    """That of a plain `serve`."""
    site = Site(lambda: project.config().console.public_url, [Issuer.of(project)], checking_threads())
    return AuthMiddleware(repository_routes(project, closing), site)


def repository_routes(project: Project, closing: anyio.Event) -> Starlette:
    app = with_routes([*READING, *api.ROUTES, *looks.ROUTES, Route("/healthz", _health)], closing)
    app.state.project = project
    return app


def with_routes(routes: Sequence[BaseRoute], closing: anyio.Event) -> Starlette:
    """These, after the routes for signing in and for static files."""
    static = Mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))
    app = Starlette(
        routes=[*sign_in.ROUTES, static, *routes], exception_handlers={HTTPException: _no_route, Exception: _fault}
    )
    app.router.redirect_slashes = False
    app.state.closing, app.state.threads = closing, anyio.CapacityLimiter(_THREADS)
    return app


def checking_threads() -> anyio.CapacityLimiter:
    return anyio.CapacityLimiter(_CHECKING_THREADS)


def _health(request: Request) -> Response:
    """For a health check. It needs no token, so it reveals nothing else."""
    try:
        request.app.state.project.store.listing.version()
    except SetupError:
        return Document({"ok": False}, 503)
    return Document({"ok": True})


def _no_route(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    code = "wrong_method" if error.status_code == 405 else "not_found"
    response = failure(request, SetupError(code, f"There is no {request.method} {request.scope['path']}."))
    response.headers.update(error.headers or {})
    return response


def _fault(request: Request, error: Exception) -> Response:
    return failure(request, SetupError("fault", "This is a fault in agent-flow. The daemon's log has the traceback."))
