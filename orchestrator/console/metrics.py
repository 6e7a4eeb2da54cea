"""Prometheus metrics. They are read from the store at each scrape, so a restart resets no counter."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, get_args

from starlette.responses import Response

from orchestrator import clock
from orchestrator.actions.status import overview
from orchestrator.console.routing import Call, Routes
from orchestrator.domain.escalations import EscalationKind
from orchestrator.domain.waiting import Status
from orchestrator.project.project import Project

if TYPE_CHECKING:
    from prometheus_client import Metric

ROUTES = Routes()


@ROUTES.get("/metrics")
def metrics(call: Call) -> Response:
    from prometheus_client import generate_latest

    return Response(generate_latest(_Collector(call.project)), media_type="text/plain; version=0.0.4")


class _Collector:
    def __init__(self, project: Project) -> None:
        self.project = project

    def collect(self) -> Iterator[Metric]:
        store, now = self.project.store, overview(self.project, [])
        ever, oldest = store.reader.usage_since(0), store.inbox.oldest(1)
        tasks = dict.fromkeys(get_args(Status), 0) | store.listing.counts()
        escalations = dict.fromkeys(get_args(EscalationKind), 0) | store.inbox.escalations()
        pauses = {pause.harness or "all": 1 for pause in now.pauses}
        yield _metric("tasks", "Tasks.", tasks, "status")
        yield _metric("inbox", "Tasks that wait for a person.", store.inbox.count())
        yield _metric("inbox_oldest_seconds", "The longest such wait.", clock.now() - oldest[0].since if oldest else 0)
        yield _metric("waited_seconds_total", "The length of the waits that have ended.", store.inbox.seconds(), "need")
        yield _metric("escalations_total", "Escalations.", escalations, "kind")
        yield _metric("paused", "1 for each harness that is paused.", pauses, "harness")
        yield _metric("cost_usd_total", "The known cost of all agent runs.", ever.known_cost_usd)
        yield _metric("tokens_total", "The tokens of all agent runs.", ever.tokens)
        yield _metric("today_cost_usd", "The known cost since midnight.", now.today.known_cost_usd)
        if (cap := self.project.config().budget.day_usd) is not None:
            yield _metric("today_budget_usd", "budget.day_usd.", cap)
        undelivered = sum(trouble.undelivered for trouble in now.undelivered)
        yield _metric("notifications_undelivered", "Notifications that have failed to send.", undelivered)


def _metric(name: str, meaning: str, reading: float | Mapping[str, float], label: str = "") -> Metric:
    from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

    kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
    if not isinstance(reading, Mapping):
        return kind(f"agent_flow_{name}", meaning, reading)
    family = kind(f"agent_flow_{name}", meaning, labels=[label])
    for value, figure in reading.items():
        family.add_metric([value], figure)
    return family
