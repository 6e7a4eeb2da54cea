"""The pages. Each reads a bounded number of tasks, however many there are."""

from typing import Annotated, get_args

from pydantic import Field
from starlette.responses import Response

from orchestrator.actions.stats import compute_stats
from orchestrator.actions.status import overview
from orchestrator.console import diffs
from orchestrator.console.annotated_diff import unchecked_marks
from orchestrator.console.api import Number, Period, ShownHead
from orchestrator.console.routing import Call, Fields, Routes
from orchestrator.console.task_page import TaskPage
from orchestrator.console.templating import render
from orchestrator.domain.errors import SetupError
from orchestrator.domain.waiting import Status
from orchestrator.views.documents import Json
from orchestrator.views.evidence import EvidenceView
from orchestrator.workspace.git import GitError

ROUTES = Routes()
_INBOX_ROWS = 12
_COLUMN_CARDS = 6
_LIST_ROWS = 50
WholeCommit = Annotated[str, Field(pattern=r"^[0-9a-f]{40,64}$")]


class PageQuery(Fields, extra="ignore"):
    """Chats and mail programs add parameters of their own to a link."""

    page: Annotated[int, Field(ge=1, le=10**6)] = 1
    status: Status | None = None
    since: bool = False
    resolution: bool = False


class BlockQuery(Fields):
    old: WholeCommit
    new: WholeCommit
    file: Number
    block: Number
    task: Number | None = None
    """The task whose unchecked lines to mark."""


def _page(call: Call, template: str, stream: str | None = "live", **values: object) -> Response:
    project = call.project
    return render(
        call.request,
        template,
        stream=stream,
        repository=project.root.name,
        operator=project.operator,
        overview=overview(project, []),
        budget=project.config().budget,
        inbox_size=project.store.inbox.count(),
        **values,
    )


@ROUTES.get("/")
def home(call: Call) -> Response:
    store, page = call.project.store, call.query(PageQuery).page
    return _page(
        call,
        "home.html",
        inbox=store.inbox.oldest(_INBOX_ROWS, (page - 1) * _INBOX_ROWS),
        page=page,
        rows=_INBOX_ROWS,
        counts=store.listing.counts(),
        columns={s: store.listing.latest(s, _COLUMN_CARDS) for s in get_args(Status) if s != "cancelled"},
    )


@ROUTES.get("/tasks")
def listed(call: Call) -> Response:
    listing, view = call.project.store.listing, call.query(PageQuery)
    return _page(
        call,
        "tasks.html",
        tasks=listing.latest(view.status, _LIST_ROWS, (view.page - 1) * _LIST_ROWS),
        view=view,
        rows=_LIST_ROWS,
        counts=dict.fromkeys(get_args(Status), 0) | listing.counts(),
    )


@ROUTES.get("/tasks/{id}")
def task(call: Call) -> Response:
    """A page that is refreshing itself names the diff that it has, and is not sent that again."""
    query = call.query(PageQuery)
    task_page = TaskPage(call.project, call.task, only_new=query.since, wants_resolution=query.resolution)
    has_diff = call.request.headers.get("x-diff") == task_page.diff_version
    return _page(
        call,
        "task.html",
        stream=f"live?task={call.task.id}",
        task=call.task,
        view=task_page.view,
        task_page=task_page,
        has_diff=has_diff,
    )


@ROUTES.post("/tasks/{id}/seen")
def seen(call: Call) -> Json:
    if call.task.head == call.body(ShownHead).head:
        call.project.store.last_seen.note(call.task.id, call.project.operator, call.task.current_change)
    return {}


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


@ROUTES.get("/figures")
def charts(call: Call) -> Response:
    return _page(call, "figures.html", stream=None, figures=compute_stats(call.project, call.query(Period).days))
