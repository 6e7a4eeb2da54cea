"""The `apply-review` command."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from orchestrator.cli.clients.connect import current_project
from orchestrator.cli.options import Json
from orchestrator.cli.output import print_json
from orchestrator.domain.errors import SetupError
from orchestrator.domain.text import listing

if TYPE_CHECKING:
    from orchestrator.apply_review.parsed_review import ParsedFinding


def apply_review(
    task: Annotated[int | None, typer.Option(metavar="ID", min=1, help="Read this task's review.")] = None,
    pr: Annotated[str | None, typer.Option(metavar="N", help="Read the review on this pull request.")] = None,
    severity: Annotated[str | None, typer.Option(metavar="LEVEL", help="Only blocking, or warning and up.")] = None,
    reviewer: Annotated[str | None, typer.Option(metavar="NAME", help="Only what this reviewer found.")] = None,
    apply: Annotated[str | None, typer.Option(metavar="F1,F3", help="Apply these findings' suggestions.")] = None,
    yes: Annotated[
        bool,
        typer.Option("--yes", help="With --apply: ask nothing, even if the review is stale. It never forces a fix."),
    ] = False,
    walk: Annotated[bool, typer.Option("--walk", help="Go straight to the walk-through.")] = False,
    as_json: Json = False,
) -> None:
    """Show the last review, and apply its suggestions to your files. It writes nothing unless you say so."""
    from orchestrator.apply_review.sources import find_review, staleness
    from orchestrator.cli.interactive.apply_review import ApplySession, filter_findings
    from orchestrator.cli.render import apply_review as render

    can_ask = not as_json and (walk or sys.stdin.isatty())
    if (yes and apply is None) or (walk and (yes or as_json)):
        raise SetupError("usage", "--yes goes with --apply, and --walk with neither --yes nor --json.")
    if apply is not None and not (yes or can_ask):
        raise SetupError("usage", "There is nobody to ask. Add --yes to apply without questions.")
    project = current_project()
    review = find_review(project, task, pr)
    stale, items = staleness(project, review), filter_findings(review, severity, reviewer)
    chosen = None if apply is None else _chosen(items, apply)
    session = ApplySession(project, review, stale)
    if not as_json:
        render.print_parsed_review(
            review, items if chosen is None else chosen, stale, with_bodies=not can_ask and chosen is None
        )
    if chosen is not None and yes:
        session.apply_all(chosen)
    elif can_ask:
        session.run(items if chosen is None else chosen, is_decided=walk or chosen is not None)
    if as_json:
        print_json(render.document(review, items, stale, session.results))
    else:
        render.print_results(session.results)
    refused = any(result.outcome == "refused" for result in session.results)
    raise typer.Exit(int(chosen is not None and refused))


def _chosen(items: list[ParsedFinding], text: str) -> list[ParsedFinding]:
    from orchestrator.standalone.options import finding_ids

    known, names = {item.id: item for item in items}, finding_ids(text, "--apply")
    if unknown := [name for name in names if name not in known]:
        message = f"There is no open finding {listing(unknown)} to apply. There are: {listing(known, 50) or 'none'}."
        raise SetupError("no_such_finding", message)
    return [known[name] for name in names]
