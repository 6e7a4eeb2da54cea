"""The pages that list things. Like all pages they only read: whatever a button does goes through the API."""

from typing import Annotated, get_args

from pydantic import Field
from starlette.responses import Response

from orchestrator.actions.stats import OUTCOMES, compute_stats
from orchestrator.console.frame import PagedQuery, PageQuery, Paging, page
from orchestrator.console.routing import Call, Routes
from orchestrator.domain.waiting import Status
from orchestrator.store.search import Order, Search

ROUTES = Routes()
_INBOX_ROWS = 12
_COLUMN_CARDS = 6
_LIST_ROWS = 50


class SearchQuery(PagedQuery):
    q: Annotated[str, Field(max_length=500)] = ""
    label: str = ""
    status: Status | None = None
    order: Order | None = None


class Period(PageQuery):
    days: int = 30


@ROUTES.get("/")
def home(call: Call) -> Response:
    store = call.project.store
    paging = Paging(call.query(PagedQuery).page, _INBOX_ROWS, store.inbox.count())
    return page(
        call,
        "home.html",
        inbox=store.inbox.oldest(paging.rows, paging.skip),
        paging=paging,
        counts=store.listing.counts(),
        columns={s: store.listing.latest(s, _COLUMN_CARDS) for s in get_args(Status) if s != "cancelled"},
    )


@ROUTES.get("/tasks")
def listed(call: Call) -> Response:
    listing, query = call.project.store.listing, call.query(SearchQuery)
    numbers = listing.find(Search(query.q, query.label, query.status, query.order))
    paging = Paging(query.page, _LIST_ROWS, len(numbers))
    return page(
        call,
        "tasks.html",
        rows=listing.by_number(numbers[paging.shown]),
        query=query.model_dump(exclude={"page"}),
        paging=paging,
        counts=dict.fromkeys(get_args(Status), 0) | listing.counts(),
    )


@ROUTES.get("/queue")
def queues(call: Call) -> Response:
    store = call.project.store
    positions, order = store.merge_queue.positions(), store.listing.start_order()
    paging = Paging(call.query(PagedQuery).page, _LIST_ROWS, len(order.numbers))
    return page(
        call,
        "queue.html",
        merging=store.listing.by_number(list(positions)[:_LIST_ROWS]),
        merging_total=len(positions),
        starting=store.listing.by_number(order.numbers[paging.shown]),
        ready=[place.task for place in order.ready],
        paging=paging,
    )


@ROUTES.get("/rules")
def rules(call: Call) -> Response:
    return page(call, "rules.html", rules=call.project.store.suppressions.all())


@ROUTES.get("/figures")
def charts(call: Call) -> Response:
    return page(call, "figures.html", figures=compute_stats(call.project, call.query(Period).days), outcomes=OUTCOMES)
