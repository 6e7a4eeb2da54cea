"""A task's page, and the pages for its log, its tester's tests and its artifacts. They only read."""

from collections import deque
from typing import Annotated

from pydantic import Field
from starlette.responses import Response

from orchestrator.actions.commands.table import Number, ReadArtifact, Show, ShowTests
from orchestrator.console import diffs
from orchestrator.console.annotated_diff import unchecked_marks
from orchestrator.console.frame import PageQuery, page
from orchestrator.console.routing import Call, Routes
from orchestrator.console.task_page import TaskPage
from orchestrator.console.templating import render
from orchestrator.domain.attachments import image_suffix
from orchestrator.domain.errors import SetupError
from orchestrator.domain.text import unix_lines
from orchestrator.views.evidence import EvidenceView
from orchestrator.workspace.git import GitError

ROUTES = Routes()
_LOG_ENTRIES = 5000
_SHOWN_BYTES = 512 * 1024
_MEDIA_TYPES = {".png": "image/png", ".jpg": "image/jpeg", ".gif": "image/gif", ".webp": "image/webp"}
"""SVG is not among them, since it can hold scripts."""
WholeCommit = Annotated[str, Field(pattern=r"^[0-9a-f]{40,64}$")]


class DiffQuery(PageQuery):
    since: bool = False
    resolution: bool = False


class BlockQuery(PageQuery):
    old: WholeCommit
    new: WholeCommit
    file: Number
    block: Number
    task: Number | None = None
    """The task whose unchecked lines to mark."""


@ROUTES.get("/tasks/{id}")
def task(call: Call) -> Response:
    """A page that is refreshing itself names the diff that it has, and is not sent that again."""
    query, shown = call.query(DiffQuery), Show(task_id=call.task_id).run_to_show(call.project)
    task_page = TaskPage(call.project, shown, wants_only_new=query.since, wants_resolution=query.resolution)
    has_diff = call.request.headers.get("x-diff") == task_page.diff_version
    return page(call, "task.html", task=shown, view=task_page.view, task_page=task_page, has_diff=has_diff)


@ROUTES.get("/lines")
def lines(call: Call) -> Response:
    """A part of a long diff, as it scrolls into view."""
    wanted = call.query(BlockQuery)
    try:
        file = diffs.between(call.project.private_git, wanted.old, wanted.new)[wanted.file]
        block = file.blocks[wanted.block]
    except (GitError, IndexError):
        raise SetupError("not_found", "The diff has no such part.") from None
    evidence = call.project.store.task(wanted.task).evidence if wanted.task else None
    marks = unchecked_marks(file, EvidenceView(evidence).unchecked) if evidence and evidence.head == wanted.new else {}
    return render(call.request, "lines.html", lines=diffs.highlighted(file.path, block), unchecked=marks)


@ROUTES.get("/tasks/{id}/log")
def log(call: Call) -> Response:
    entries = deque(call.project.host.task_log(call.task.id).unread(), _LOG_ENTRIES)
    return page(call, "task/log.html", task=call.task, entries=entries, is_cut=len(entries) == _LOG_ENTRIES)


@ROUTES.get("/tasks/{id}/tests")
def tests(call: Call) -> Response:
    return page(call, "task/tests.html", task=call.task, tests=ShowTests(task_id=call.task.id).run(call.project))


@ROUTES.get("/tasks/{id}/artifacts/{name:path}")
def artifact(call: Call) -> Response:
    content = _content(call)
    start = content[:_SHOWN_BYTES]
    return page(
        call,
        "task/artifact.html",
        task=call.task,
        artifact=call.request.path_params["name"],
        size=len(content),
        is_picture=_picture_type(content) is not None,
        text=None if b"\0" in start else unix_lines(start.decode(errors="backslashreplace")),
        is_cut=len(content) > len(start),
    )


@ROUTES.get("/tasks/{id}/files/{name:path}")
def file(call: Call) -> Response:
    """An artifact's exact bytes. Whatever its name, a browser can only draw it as a picture or save it."""
    content = _content(call)
    media_type = _picture_type(content) or "application/octet-stream"
    return Response(content, media_type=media_type, headers={"Content-Disposition": "attachment"})


def _content(call: Call) -> bytes:
    return ReadArtifact(task_id=call.task_id, name=call.request.path_params["name"]).run(call.project)


def _picture_type(content: bytes) -> str | None:
    return _MEDIA_TYPES.get(image_suffix(content) or "")
