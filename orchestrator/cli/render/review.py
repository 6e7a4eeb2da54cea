"""A standalone review's result, laid out for a person."""

from typing import Any

from orchestrator.cli.output import say
from orchestrator.cli.render.text import print_line, print_section
from orchestrator.domain.text import one_line
from orchestrator.standalone import wording

_COLOURS = {"approve": "bold green", "incomplete": "bold yellow"}


def print_review(result: dict[str, Any]) -> None:
    findings = wording.open_findings(result)
    print_line()
    for fact in wording.facts(result):
        print_line(one_line(fact, 2000), "dim")
    for finding in findings:
        marks = ", ".join([finding["severity"], *wording.marks(finding)])
        lines = (one_line(line, 2000) for line in (finding["issue"], *wording.details(finding)))
        print_section(f"{finding['id']} [{marks}] {one_line(wording.place(finding))}", lines)
    for title, rows in wording.sections(result).items():
        print_section(title, (one_line(row, 1000) for row in rows), 40)
    print_line(f"\nVerdict: {result['verdict'] or 'none'}", _COLOURS.get(result["verdict"], "bold red"))
    if result["posted"]:
        print_line(result["posted"])
    if result["error"]:
        say(f"error: {result['error']['message']}", error=True)
    if findings:
        print_line(
            f"`agent-flow apply-review` walks through the findings; --reject {findings[0]['id']} suppresses one.", "dim"
        )
