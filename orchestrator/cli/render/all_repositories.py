"""The output of `repos list` and `status --all`."""

from collections.abc import Mapping, Sequence
from typing import Any

from orchestrator.actions.all_repositories import MachineSpending, Reading
from orchestrator.actions.status import Overview
from orchestrator.cli.render.status import print_overview
from orchestrator.cli.render.text import print_line
from orchestrator.views.phrases import cost

NONE_LISTED = "No repository is listed. Run `agent-flow repos add` in one."


def print_list(readings: Sequence[Reading[bool]], problems: Mapping[str, str]) -> None:
    if not readings:
        print_line(NONE_LISTED)
    width = max((len(reading.entry.name) for reading in readings), default=0)
    for reading in readings:
        print_line(
            f"{reading.entry.name:{width}}  {'served' if reading.result else 'not served':10}  {reading.entry.path}"
        )
        _print_problem(reading, problems)


def print_overviews(readings: Sequence[Reading[Overview]], problems: Mapping[str, str], spent: MachineSpending) -> None:
    if not readings:
        print_line(f"{NONE_LISTED}\n")
    for reading in readings:
        print_line(f"{reading.entry.name}  {reading.entry.path}", "bold cyan")
        _print_problem(reading, problems)
        if reading.result:
            print_overview(reading.result)
        print_line()
    today, limits = spent.today, spent.limits
    dollars = "" if limits.day_usd is None else f" of ${limits.day_usd:.2f}"
    tokens = "" if limits.day_tokens is None else f" of {limits.day_tokens:,}"
    print_line(f"Today, on this whole machine: cost {cost(today)}{dollars}, {today.tokens:,}{tokens} tokens.", "bold")


def _print_problem(reading: Reading[Any], problems: Mapping[str, str]) -> None:
    if problem := (reading.error.message if reading.error else problems.get(reading.entry.name)):
        print_line(f"  {problem}", "yellow")
