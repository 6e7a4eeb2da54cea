"""An eval's plan and results, laid out for a person."""

from collections.abc import Iterator

from orchestrator.cli.output import say
from orchestrator.cli.render.text import print_line, print_section
from orchestrator.domain.text import listing, one_line
from orchestrator.views.documents import Json
from orchestrator.views.phrases import counted

_HEADINGS = ("", "Cases", "Recall", "Noted", "False blocks", "Malformed", "Incomplete", "Cost", "Time")


def print_plan(plan: Json, *, with_cases: bool) -> None:
    cases, reviewers = plan["cases"], plan["reviewers"]
    print_line(f"{_described(cases)}.")
    if with_cases:
        print_section("Cases", (one_line(case["name"]) for case in cases))
    print_section("Reviewers", map(_reviewer, reviewers))
    left, always = len(cases) - len(plan["answered"]), sum(reviewer["always"] for reviewer in reviewers)
    most = f", or up to {left * len(reviewers)}" if always < len(reviewers) else ""
    verifier = ", and one to verify each blocker" if plan["verify"] else ""
    print_line(f"\nThis pays for {counted(left * always, 'agent run')}{most}, plus any repeats{verifier}.", "bold")
    if plan["answered"]:
        print_line(f"Kept from an eval that was cut short, unless you add --fresh: {listing(plan['answered'])}.")
    caps = ", ".join(f"{key} = {value}" for key, value in plan["budget"].items())
    print_line(f"Budget: {caps}. Each case counts as a task." if caps else "No [budget] is set, so nothing caps it.")
    for warning in plan["warnings"]:
        print_line(warning, "yellow")


def print_report(result: Json) -> None:
    cases = result["cases"]
    print_section("Not caught", (line for case in cases for line in _misses(case)))
    print_section("False blocks", (line for case in cases for line in _false_blocks(case)))
    print_section("Incomplete", (f"{c['name']}: {one_line(f, 300)}" for c in cases for f in c["panel"]["failures"]))
    rows = [_HEADINGS, *(_row(r["name"], r) for r in result["reviewers"]), _row("(panel)", result["panel"])]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    print_line()
    for row in rows:
        line = "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True))
        print_line(line.rstrip(), "bold" if row is _HEADINGS else "")
    print_line(f"\n{_described(cases)}. --json has every finding.", "dim")
    for reviewer in result["reviewers"]:
        if others := [name for name in reviewer["ran_on"] if name != reviewer["harness"]]:
            print_line(f"{listing(others)} stood in for {reviewer['name']} in some runs.", "yellow")
    if result["error"]:
        say(f"{result['error']['message']} Not run: {listing(result['not_run'])}.", error=True)


def _described(cases: list[Json]) -> str:
    defects, clean = sum(len(case["defects"]) for case in cases), sum(not case["defects"] for case in cases)
    by_model = sum(case["labelled_by"] == "model" for case in cases)
    labels = f"; {by_model} model-labelled" if by_model else ""
    return f"{counted(len(cases), 'case')} ({clean} clean{labels}) with {counted(defects, 'known defect')}"


def _reviewer(reviewer: Json) -> str:
    model = f" ({reviewer['model']})" if reviewer["model"] else ""
    when = "" if reviewer["always"] else ", only where a case's risk calls for it"
    return f"{reviewer['name']}: lens {reviewer['lens']}, on {reviewer['harness']}{model}{when}"


def _misses(case: Json) -> Iterator[str]:
    for index, what in enumerate(case["defects"]):
        who = [name for name, mark in case["reviewers"].items() if mark["defects"][index] != "caught"]
        if who := who or (["the verifier"] if case["panel"]["defects"][index] != "caught" else []):
            yield f"{case['name']}, by {listing(who)}: {one_line(what)}"


def _false_blocks(case: Json) -> Iterator[str]:
    for name, mark in case["reviewers"].items():
        if mark["false_block"]:
            own = sorted(
                (f for f in case["findings"] if f["reviewer"] == name), key=lambda f: f["severity"] != "blocking"
            )
            yield f"{case['name']}, by {name}: {one_line(own[0]['issue']) if own else mark['verdict']}"


def _row(name: str, total: Json) -> tuple[str, ...]:
    minutes, seconds = divmod(round(total["seconds"]), 60)
    return (
        name,
        str(total["cases"]),
        f"{total['caught']}/{total['defects']} ({total['recall']:.0%})" if total["defects"] else "-",
        str(total["noted"]),
        f"{total['false_blocks']}/{total['clean']}" if total["clean"] else "-",
        f"{total['malformed']}/{total['replies']}",
        str(total["incomplete"]),
        "unknown" if total["cost_usd"] is None else f"${total['cost_usd']:.2f}",
        f"{minutes}:{seconds:02}",
    )
