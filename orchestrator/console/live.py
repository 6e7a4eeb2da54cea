"""Tells an open page when to fetch itself again. It polls the store only while a page is open."""

from collections.abc import AsyncIterator, Callable
from functools import partial

import anyio
from anyio import to_thread
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from orchestrator import clock
from orchestrator.actions.showing import waits_for_slot
from orchestrator.console.visitors import Site, Visitor
from orchestrator.domain.errors import SetupError
from orchestrator.project.project import Project

_POLL_SECONDS = 0.5
_HEARTBEAT_SECONDS = 4
"""The version is sent again this often, so that a page notices silence."""


def page_version(project: Project, task_id: int | None = None) -> str:
    project.repository.require_in_place()
    written = project.host.task_log(task_id).size if task_id else 0
    troubles = hash(repr((project.daemon.find(), waits_for_slot(project))))
    minute = int(clock.now() // 60)  # For what changes with no write to the store: the day, the config, the disk.
    return f"{project.store.listing.version()}-{written}-{troubles}-{minute}"


async def changes(request: Request) -> Response:
    project: Project = request.app.state.project
    wanted = request.query_params.get("task", "")
    task_id = int(wanted) if wanted.isdecimal() and len(wanted) < 16 else None
    return stream(request, partial(page_version, project, task_id))


def stream(request: Request, version: Callable[[], str], poll_seconds: float = _POLL_SECONDS) -> Response:
    closing: anyio.Event = request.app.state.closing
    site: Site = request.state.site
    visitor: Visitor = request.state.visitor

    async def events() -> AsyncIterator[str]:
        last, polls = None, 0
        yield "retry: 2000\n\n"
        while not closing.is_set():
            polls += 1
            try:
                now = await to_thread.run_sync(version, limiter=site.threads)
                if now != last or polls % round(_HEARTBEAT_SECONDS / poll_seconds) == 0:
                    if await to_thread.run_sync(visitor.is_revoked, limiter=site.threads):
                        return
                    yield f"data: {(last := now)}\n\n"
            except SetupError:  # The browser connects again, and is then told why.
                return
            with clock.move_on_after(poll_seconds):
                await closing.wait()

    return StreamingResponse(events(), media_type="text/event-stream", headers={"X-Accel-Buffering": "no"})
