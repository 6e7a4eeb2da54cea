"""The figures for `stats`: what a merge costs, how long people take to answer, and whose findings hold up."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import date, datetime, timedelta
from statistics import fmean, median

from orchestrator import clock
from orchestrator.domain.errors import SetupError
from orchestrator.domain.model import Model
from orchestrator.project.project import Project
from orchestrator.views.task import TaskView

MAX_DAYS = 3650


class Spread(Model):
    count: int = 0
    total: float = 0.0
    mean: float | None = None
    median: float | None = None
    p90: float | None = None

    @classmethod
    def of(cls, values: Sequence[float]) -> "Spread":
        if not values:
            return cls()
        p90 = sorted(values)[math.ceil(len(values) * 0.9) - 1]
        total, mean, middle = (round(figure, 6) for figure in (sum(values), fmean(values), median(values)))
        return cls(count=len(values), total=total, mean=mean, median=middle, p90=round(p90, 6))


class Day(Model):
    date: str
    merged: int
    cost_usd: Spread


class ReviewerStats(Model):
    """What became of one reviewer's findings. One that two reviewers raised counts for both."""

    raised: int
    fixed: int
    dismissed: int
    withdrawn: int
    """Withdrawn by its author, or refuted by a verifier."""
    open: int


class Stats(Model):
    days: int
    merged: int
    cost_usd: Spread
    """Over the merged tasks whose whole cost is known."""
    rounds: Spread
    merged_by_rounds: dict[int, int]
    by_day: tuple[Day, ...]
    waiting_seconds: dict[str, Spread]
    """By need. A wait that has not ended counts up to now."""
    escalations: dict[str, int]
    reviewers: dict[str, ReviewerStats]


def compute_stats(project: Project, days: int = 30) -> Stats:
    """Over today and the days before it, in local time."""
    if not 1 <= days <= MAX_DAYS:
        raise SetupError("usage", f"The number of days must be from 1 to {MAX_DAYS}.")
    now, dates = clock.now(), [clock.local_now().date() - timedelta(days=back) for back in reversed(range(days))]
    start = datetime.combine(dates[0], datetime.min.time()).timestamp()
    costs: dict[date, list[float | None]] = defaultdict(list)
    rounds: list[int] = []
    states: dict[str, Counter[str]] = defaultdict(Counter)
    for task, touched in project.store.listing.touched_since(start):
        if TaskView(task).ending in ("merged", "left_unmerged"):
            costs[date.fromtimestamp(touched)].append(task.usage.cost_usd)
            rounds.append(task.round)
        for finding in task.findings:
            for reviewer in finding.found_by:
                states[reviewer][finding.state] += 1
    spans = project.store.inbox.open_since(start)
    waited: dict[str, list[float]] = defaultdict(list)
    for span in spans:
        waited[span.need].append((span.ended_at or now) - span.began_at)
    return Stats(
        days=days,
        merged=len(rounds),
        cost_usd=_known([cost for of_day in costs.values() for cost in of_day]),
        rounds=Spread.of(rounds),
        merged_by_rounds=dict(sorted(Counter(rounds).items())),
        by_day=tuple(Day(date=str(day), merged=len(costs[day]), cost_usd=_known(costs[day])) for day in dates),
        waiting_seconds={need: Spread.of(seconds) for need, seconds in sorted(waited.items())},
        escalations=dict(Counter(s.escalation for s in spans if s.escalation and s.began_at >= start).most_common()),
        reviewers={name: _record(counts) for name, counts in sorted(states.items())},
    )


def _known(costs: Sequence[float | None]) -> Spread:
    return Spread.of([cost for cost in costs if cost is not None])


def _record(states: Counter[str]) -> ReviewerStats:
    return ReviewerStats(
        raised=states.total(),
        fixed=states["fixed"],
        dismissed=states["dismissed"],
        withdrawn=states["withdrawn"] + states["refuted"],
        open=states["open"] + states["disputed"],
    )
