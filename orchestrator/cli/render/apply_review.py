"""The output of `apply-review`, as text and as JSON."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal

from orchestrator.apply_review.parsed_review import ParsedFinding, ParsedReview
from orchestrator.cli.render.text import print_line, print_section
from orchestrator.domain.text import one_line

Outcome = Literal["applied", "applied with force", "refused", "deferred", "discussed", "skipped", "not reached"]


@dataclass(frozen=True)
class Result:
    """What became of one finding."""

    id: str
    outcome: Outcome
    reason: str | None = None


def consensus(review: ParsedReview, item: ParsedFinding) -> str:
    """How many of the reviewers raised the finding, such as 2/3."""
    return f"{len(item.reviewers)}/{max(len(review.reviewers), len(item.reviewers))}"


def print_parsed_review(
    review: ParsedReview, items: Sequence[ParsedFinding], stale: str | None, *, with_bodies: bool
) -> None:
    print_line(f"From {one_line(review.source, 500)}", "dim")
    print_line(
        f"Verdict{'' if review.verdict else ' (inferred from the findings)'}: {one_line(review.conclusion, 1000)}",
        "bold",
    )
    commits = ", ".join(commit[:12] for commit in review.commits)
    if stale:
        print_line(f"Reviewed at {commits}. Stale: {stale}.", "yellow")
    elif review.on_top_of:
        print_line(f"Reviewed as uncommitted work on top of {review.on_top_of[:12]}.")
    else:
        print_line(f"Reviewed at {commits}, which matches HEAD.")
    print_section("Warnings", map(one_line, review.warnings))
    print_section("Findings", _table(review, items) if items else ["None."])
    print_section("Notes", (one_line(note, 1000) for note in review.notes))
    for item in items if with_bodies else ():
        print_item(review, item)


def _table(review: ParsedReview, items: Sequence[ParsedFinding]) -> Iterator[str]:
    rows: list[tuple[str, ...]] = [("ID", "SEVERITY", "WHERE", "AGREED", "FIX", "SUMMARY")]
    for item in items:
        agreed = f"{consensus(review, item)} {', '.join(item.reviewers)}"
        cells = (
            item.id,
            item.severity,
            item.place,
            agreed,
            f"{item.fix.reviewer}'s" if item.fix else "none",
            item.most_severe.summary,
        )
        rows.append(tuple(one_line(cell, 100) for cell in cells))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip() for row in rows)


def print_item(review: ParsedReview, item: ParsedFinding, position: str = "") -> None:
    assumed = " (assumed: the summary has no row for it)" if item.most_severe.severity_is_assumed else ""
    lines: list[str] = []
    authors = defaultdict(list)
    for comment in item.comments:
        authors[comment.body.strip()].append(comment.reviewer)
    for body, names in authors.items():
        lines += [f"{', '.join(names)}:", *(f"  {line}" for line in body.split("\n"))]
    if (fix := item.fix) and not fix.replacement:
        lines.append(f"Its suggestion is to delete {fix.place}.")
    elif fix and not fix.body_shows_replacement:
        lines += [f"To replace {fix.place} with:", *(f"  | {line}" for line in (fix.replacement or "").splitlines())]
    if (
        obstacle := None
        if item.fix
        else next((comment.obstacle for comment in item.comments if comment.obstacle), None)
    ):
        lines.append(f"It cannot be applied: {obstacle}.")
    print_section(
        f"{position}{item.id} {one_line(item.place)} [{item.severity}{assumed}] [{consensus(review, item)}]", lines
    )


def print_results(results: Sequence[Result]) -> None:
    print_section(
        "Summary", (f"{r.id} {r.outcome}" + (f": {one_line(r.reason, 400)}" if r.reason else "") for r in results)
    )
    if any(result.outcome in ("applied", "applied with force") for result in results):
        print_line("\nThe edits are in your working tree. Nothing was staged or committed.")


def document(
    review: ParsedReview, items: Sequence[ParsedFinding], stale: str | None, results: Sequence[Result]
) -> dict[str, Any]:
    return {
        "source": review.source,
        "verdict": review.conclusion,
        "verdict_inferred": review.verdict is None,
        "reviewed": list(review.commits),
        "matches_head": stale is None,
        "stale": stale,
        "reviewers": list(review.reviewers),
        "findings": list(map(_finding, items)),
        "notes": list(review.notes),
        "warnings": list(review.warnings),
        "results": list(map(asdict, results)),
    }


def _finding(item: ParsedFinding) -> dict[str, Any]:
    lead = item.fix or item.most_severe
    return {
        "id": item.id,
        "severity": item.severity,
        "severity_assumed": item.most_severe.severity_is_assumed,
        "file": lead.path,
        "line": lead.start,
        "end_line": lead.end,
        "issue": item.most_severe.summary,
        "found_by": item.reviewers,
        "replacement": item.fix and item.fix.replacement,
        "reports": [{"reviewer": p.reviewer, "severity": p.severity, "body": p.body} for p in item.comments],
    }
