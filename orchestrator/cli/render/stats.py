"""The output of `stats`."""

from collections.abc import Iterator, Mapping, Sequence

from orchestrator.actions.stats import OUTCOMES, Stats
from orchestrator.cli.render.text import print_section
from orchestrator.views.phrases import cost, counted, duration

_BAR_WIDTH = 30


def print_stats(stats: Stats) -> None:
    print_section(f"The last {counted(stats.days, 'day')}", _totals(stats))
    outcomes = [(OUTCOMES[name], each.count, cost(each.usage)) for name, each in stats.outcomes.items()]
    print_section(f"Spent in all: {cost(stats.spent.usage)}", _table(("", "how many", "cost"), outcomes))
    print_section("Rounds to a merge", _bars({counted(n, "round"): c for n, c in stats.merged_by_rounds.items()}))
    waits = [
        (need, wait.count, *(duration(seconds or 0) for seconds in (wait.median, wait.p90, wait.total)))
        for need, wait in stats.waiting_seconds.items()
    ]
    print_section("Waiting for people", _table(("", "waits", "median", "9 in 10", "in all"), waits))
    print_section("Escalations", _bars(stats.escalations))
    records = [
        (name, r.reviews.count, cost(r.reviews.usage), r.raised, r.fixed, r.dismissed, r.withdrawn, r.open)
        for name, r in stats.reviewers.items()
    ]
    heads = ("", "reviews", "cost", "raised", "fixed", "dismissed", "withdrawn", "open")
    print_section("Reviewers and their findings", _table(heads, records))


def _totals(stats: Stats) -> Iterator[str]:
    cost, rounds = stats.cost_usd, stats.rounds
    yield f"{counted(stats.merged, 'task')} merged"
    if cost.count:
        yield f"${cost.mean:.2f} each (median ${cost.median:.2f}), ${cost.total:,.2f} together"
    if unknown := stats.merged - cost.count:
        yield f"{unknown} with an unknown cost, which is left out"
    if rounds.count:
        yield f"{rounds.mean:.1f} rounds each (median {rounds.median:g})"


def _bars(counts: Mapping[str, int]) -> Iterator[str]:
    for label, count in counts.items():
        bar = "#" * max(round(_BAR_WIDTH * count / max(counts.values())), 1)
        yield f"{label.ljust(max(map(len, counts)))}  {bar} {count}"


def _table(heads: Sequence[str], rows: Sequence[Sequence[object]]) -> Iterator[str]:
    cells = [list(map(str, row)) for row in (heads, *rows)] if rows else []
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for name, *numbers in cells:
        yield "  ".join([name.ljust(widths[0]), *map(str.rjust, numbers, widths[1:])])
