"""The figures for `stats`: where the money went, how long people take to answer, and whose findings hold up."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import date, datetime, timedelta
from statistics import fmean, median

from orchestrator import clock
from orchestrator.domain.errors import SetupError
from orchestrator.domain.model import Model
from orchestrator.domain.runs import Usage
from orchestrator.domain.standalone import LIVE_RUNS
from orchestrator.domain.subjects import subject_key
from orchestrator.project.project import Project
from orchestrator.store import spending
from orchestrator.views.task import TaskView

MAX_DAYS = 3650
OUTCOMES = {
    "merged": "merged",
    "left_unmerged": "accepted, and left on a branch",
    "nothing_to_merge": "nothing left to merge",
    "done_in_parts": "split into parts",
    "already_done": "done already",
    "cancelled": "cancelled",
    "open": "still open",
    "review": "standalone reviews",
    "doctor": "doctor --live",
}
"""The keys of `Stats.outcomes`, in the order in which to show them, each with its words."""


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


class Spending(Model):
    count: int
    known_cost_usd: float
    unpriced_runs: int
    """If there are any, the cost is a lower bound."""

    @classmethod
    def of(cls, usages: Sequence[Usage]) -> "Spending":
        cost, unpriced = sum(each.known_cost_usd for each in usages), sum(each.unpriced_runs for each in usages)
        return cls(count=len(usages), known_cost_usd=round(cost, 6), unpriced_runs=unpriced)

    @property
    def usage(self) -> Usage:
        return Usage(known_cost_usd=self.known_cost_usd, unpriced_runs=self.unpriced_runs)


class ReviewerStats(Model):
    """One reviewer's work on tasks, and what became of its findings. One that two reviewers raised counts for both."""

    reviews: Spending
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
    spent: Spending
    """All that was spent in the period."""
    outcomes: dict[str, Spending]
    """The same, by how each task ended. It counts every task that changed in the period."""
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
    used = spending.by_subject(project.store.database, start)
    outcomes: dict[str, list[Usage]] = defaultdict(list)
    for task, touched in project.store.listing.touched_since(start):
        ending = TaskView(task).ending
        outcomes[ending or "open"].append(used.pop(subject_key(task.id), Usage()))
        if ending in ("merged", "left_unmerged"):
            costs[date.fromtimestamp(touched)].append(task.usage.cost_usd)
            rounds.append(task.round)
        for finding in task.findings:
            for reviewer in finding.found_by:
                states[reviewer][finding.state] += 1
    if (doctor := project.store.reviews.of(LIVE_RUNS)) and subject_key(doctor.id) in used:
        outcomes["doctor"].append(used.pop(subject_key(doctor.id)))
    for key, usage in used.items():  # A task can be here too, if one run has been going since before the period.
        outcomes["review" if key.startswith("review-") else "open"].append(usage)
    reviews = _reviews(project, start)
    spans = project.store.inbox.open_since(start)
    waited: dict[str, list[float]] = defaultdict(list)
    for span in spans:
        waited[span.need].append((span.ended_at or now) - span.began_at)
    return Stats(
        days=days,
        merged=len(rounds),
        cost_usd=_known([cost for of_day in costs.values() for cost in of_day]),
        spent=Spending.of([usage for usages in outcomes.values() for usage in usages]),
        outcomes={name: Spending.of(outcomes[name]) for name in OUTCOMES if name in outcomes},
        rounds=Spread.of(rounds),
        merged_by_rounds=dict(sorted(Counter(rounds).items())),
        by_day=tuple(Day(date=str(day), merged=len(costs[day]), cost_usd=_known(costs[day])) for day in dates),
        waiting_seconds={need: Spread.of(seconds) for need, seconds in sorted(waited.items())},
        escalations=dict(Counter(s.escalation for s in spans if s.escalation and s.began_at >= start).most_common()),
        reviewers={name: _record(reviews.get(name, ()), states[name]) for name in sorted({*states, *reviews})},
    )


def _reviews(project: Project, start: float) -> dict[str, list[Usage]]:
    """What each review used, by its reviewer."""
    steps: dict[str, dict[str, Usage]] = defaultdict(dict)
    for step, run in spending.reviewer_runs(project.store.database, start):
        own = steps[run.name]
        own[step] = own[step] + run.usage if step in own else run.usage
    return {name: list(own.values()) for name, own in steps.items()}


def _known(costs: Sequence[float | None]) -> Spread:
    return Spread.of([cost for cost in costs if cost is not None])


def _record(reviews: Sequence[Usage], states: Counter[str]) -> ReviewerStats:
    return ReviewerStats(
        reviews=Spending.of(reviews),
        raised=states.total(),
        fixed=states["fixed"],
        dismissed=states["dismissed"],
        withdrawn=states["withdrawn"] + states["refuted"],
        open=states["open"] + states["disputed"],
    )
