"""The pages of `serve --all` about all repositories, and the API that tells the same. They only read."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Annotated

from pydantic import Field
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from orchestrator import clock
from orchestrator.actions.all_repositories import MachineSpending, Reading, T, oldest_first
from orchestrator.actions.commands.table import Limit, ListInbox, Number, Summary, Totals
from orchestrator.actions.status import waiting_json
from orchestrator.console import live
from orchestrator.console.frame import PagedQuery, PageQuery, Paging, spending_on_machine
from orchestrator.console.routing import Call, Fields, Routes
from orchestrator.console.survey import Served, survey
from orchestrator.console.templating import render
from orchestrator.console.visitors import access_of
from orchestrator.domain.errors import SetupError
from orchestrator.machine.repositories import Listed
from orchestrator.project.project import Project
from orchestrator.store.inbox import Waiting
from orchestrator.store.listing import Listed as ListedTask
from orchestrator.store.search import Search
from orchestrator.views.documents import Json

ROUTES = Routes()
_INBOX_ROWS = 20
_FOUND_ROWS = 50
_POLL_SECONDS = 2
"""Longer than for one repository's page, since each poll reads every store."""


class FrontQuery(PagedQuery):
    repository: str | None = None


class SearchQuery(PageQuery):
    q: Annotated[str, Field(max_length=500)] = ""


class InboxQuery(Fields):
    repository: str | None = None
    skip: Number = 0
    limit: Limit = 500


@dataclass(frozen=True)
class Glance:
    totals: Totals
    oldest: list[Waiting]


@dataclass(frozen=True)
class Found:
    total: int
    latest: list[ListedTask]
    inbox: int


@ROUTES.get("/")
def front_page(call: Call) -> Response:
    query, access = call.query(FrontQuery), access_of(call.request)

    def glance(entry: Listed, project: Project) -> Glance:
        wanted = query.page * _INBOX_ROWS if query.repository in (None, entry.name) else 0
        return Glance(Summary().run(project), project.store.inbox.oldest(wanted))

    readings = survey(_served(call.request), access, glance)
    chosen = _chosen(readings, query.repository)
    read = {each.entry.name: each.result for each in chosen if each.result}
    paging = Paging(query.page, _INBOX_ROWS, sum(each.totals.inbox for each in read.values()))
    return _page(
        call.request,
        "all/home.html",
        readings=readings,
        left_out=[each.entry.name for each in chosen if each.error],
        only=query.repository,
        inbox=oldest_first({name: each.oldest for name, each in read.items()})[paging.shown],
        inbox_size=sum(each.result.totals.inbox for each in readings if each.result),
        paging=paging,
    )


@ROUTES.get("/tasks")
def search(call: Call) -> Response:
    words = call.query(SearchQuery).q

    def find(entry: Listed, project: Project) -> Found:
        listing = project.store.listing
        numbers = listing.find(Search(words, order="changed"))
        return Found(len(numbers), listing.by_number(numbers[:_FOUND_ROWS]), project.store.inbox.count())

    readings = survey(_served(call.request), access_of(call.request), find)
    found = {each.entry.name: each.result for each in readings if each.result}
    rows = [(name, row) for name, each in found.items() for row in each.latest]
    return _page(
        call.request,
        "all/tasks.html",
        words=words,
        rows=sorted(rows, key=lambda each: each[1].changed_at, reverse=True)[:_FOUND_ROWS],
        total=sum(each.total for each in found.values()),
        left_out=[each.entry.name for each in readings if each.error],
        inbox_size=sum(each.inbox for each in found.values()),
    )


def _page(request: Request, template: str, **values: object) -> Response:
    return render(
        request,
        template,
        repository="All repositories",
        repository_id=None,
        repositories=(),
        drafts="agent-flow",
        operator=access_of(request).operator,
        machine=_spending(request),
        **values,
    )


@ROUTES.get("/api/inbox")
def inbox(call: Call) -> Json:
    """As `inbox --all --json` prints it."""
    query = call.query(InboxQuery)
    end = query.skip + query.limit
    first = ListInbox(limit=None).but(limit=end)
    readings = survey(_served(call.request), access_of(call.request), lambda _, project: first.run(project))
    chosen = _chosen(readings, query.repository)
    read = {each.entry.name: each.result for each in chosen if each.result}
    waiting = oldest_first({name: each.waiting for name, each in read.items()})[query.skip : end]
    return {
        "tasks": [waiting_json(each) | {"repository": name} for name, each in waiting],
        "total": sum(each.total for each in read.values()),
        "repositories": [each.as_json() for each in chosen],
    }


@ROUTES.get("/api/status")
def status(call: Call) -> Json:
    access, spending = access_of(call.request), _spending(call.request)
    readings = survey(_served(call.request), access, lambda _, project: Summary.document(Summary().run(project)))
    return {
        "repositories": [
            each.as_json() | {key: value for key, value in (each.result or {}).items() if key != "you"}
            for each in readings
        ],
        "machine": spending and spending.as_json(),
        "you": access.operator,
        "read_only": access.read_only,
    }


@ROUTES.post("/api/commands/{name}")
def misdirected_command(call: Call) -> Json:
    raise SetupError("usage", "This daemon serves several repositories. Add /r/NAME to the address of --remote.")


def _version(request: Request) -> str:
    """It changes only with what this visitor is shown."""
    readings = survey(_served(request), access_of(request), lambda _, project: live.page_version(project))
    state = [(each.entry.name, each.result, str(each.error)) for each in readings]
    return hashlib.sha256(ascii((state, clock.now() // 60)).encode()).hexdigest()[:16]


async def _changes(request: Request) -> Response:
    return live.stream(request, partial(_version, request), _POLL_SECONDS)


ROUTES.append(Route("/live", _changes))


def _served(request: Request) -> Served:
    served: Served = request.state.served
    return served


def _spending(request: Request) -> MachineSpending | None:
    return spending_on_machine() if access_of(request).repositories is None else None


def _chosen(readings: Sequence[Reading[T]], name: str | None) -> list[Reading[T]]:
    chosen = [each for each in readings if name in (None, each.entry.name)]
    if name is not None and not chosen:
        raise no_such_repository()
    return chosen


def no_such_repository() -> SetupError:
    return SetupError("no_such_repository", "There is no repository of that name, or this token is not for it.")
