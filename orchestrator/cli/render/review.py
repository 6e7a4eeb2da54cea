"""A standalone review's result, laid out for a person."""

from collections.abc import Iterator
from typing import Any

from orchestrator.cli.output import say
from orchestrator.cli.render.text import print_line, print_section
from orchestrator.domain.text import one_line
from orchestrator.standalone import wording

SKIP_HOOK = "git push --no-verify"
_COLOURS = {"approve": "bold green", "incomplete": "bold yellow"}


def print_review(result: dict[str, Any]) -> None:
    _print_verdict(result)
    if findings := wording.open_findings(result):
        print_line(
            f"`agent-flow apply-review` walks through the findings; --reject {findings[0]['id']} suppresses one.", "dim"
        )


def print_push(result: dict[str, Any], *, is_hook: bool) -> None:
    """Whoever typed `git push` sees only this, so it ends with what to do next."""
    push = result["push"]
    for review in wording.reviews(result):
        _print_verdict(review)
    for line in (*wording.pushed_refs(push), *push["notes"]):
        print_line(f"agent-flow: {one_line(line, 500)}")
    if not push["allowed"]:
        print_section("The push is stopped." if is_hook else "The push would still be stopped.", _next_steps(result))
    elif not is_hook:
        print_line("Now run `git push` again.")


def _next_steps(result: dict[str, Any]) -> Iterator[str]:
    if result["verdict"] == "incomplete":
        yield "The review did not finish, for the reason above. Push again to repeat it."
    else:
        yield "Commit a fix, and push again."
    if findings := wording.open_findings(result):
        yield "To walk through the findings:  agent-flow apply-review"
        yield f"To dismiss one that is wrong:  agent-flow review --reject {findings[0]['id']}"
    yield f"To push without a review:      {SKIP_HOOK}"


def _print_verdict(result: dict[str, Any]) -> None:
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
    if result["caveat"]:
        print_line(result["caveat"], "bold yellow")
    if result["posted"]:
        print_line(result["posted"])
    if result["error"]:
        say(f"error: {result['error']['message']}", error=True)
