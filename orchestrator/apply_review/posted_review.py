"""The review that agent-flow last posted on a pull request, for a task or for `review --post`."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from orchestrator.apply_review import comments
from orchestrator.apply_review.parsed_review import SEVERITY_NAMES, ParsedFinding, ParsedReview, ReviewerComment
from orchestrator.forges.markup import marker_of
from orchestrator.forges.models import PullReview, Thread

_REVIEW = re.compile(r"(task \d+ )?review ([0-9a-f]{40,64})(?: before CI)?")
_HEADING = re.compile(r"\*\*(F\d+), (\w+)\*\* · (.*?)(?: · lines (\d+)-(\d+))?")
_VERDICT = re.compile(r"## Verdict: (\w+)|The reviewers' verdict on \w+ is `(\w+)`")


def parse(
    reviews: Sequence[PullReview], threads: Sequence[Thread], is_trusted: Callable[[str], bool]
) -> ParsedReview | None:
    marked = ((review, _REVIEW.fullmatch(marker_of(review.body) or "")) for review in reversed(reviews))
    latest = next(((r, key) for r, key in marked if key and not r.minimized and is_trusted(r.author)), None)
    if latest is None:
        return None
    review, (task, head) = latest[0], latest[1].groups()
    items = {row.id: _from_table_row(row) for row in comments.rows(review.body) if re.fullmatch(r"F\d+", row.id)}
    for thread in threads:
        first = thread.comments[0]
        # A task posts each finding only once, so comments from its earlier reviews apply until their lines change.
        still_applies = task and (marker_of(first.body) or "").startswith(task) and not thread.outdated
        is_ours = first.author == review.author and (first.review == review.id or still_applies)
        if is_ours and (item := _from_thread(thread, head if first.review == review.id else None)):
            items[item.id] = item
            if thread.resolved or first.minimized:
                del items[item.id]
    verdict = _VERDICT.search(review.body)
    panel = [line.partition(":")[0] for line in comments.section(review.body, "Reviewers")] if not task else []
    return ParsedReview(
        source=f"agent-flow's review by {review.author}",
        verdict=(verdict[1] or verdict[2]) if verdict else None,
        reviewers=tuple(dict.fromkeys([*panel, *(name for item in items.values() for name in item.reviewers)])),
        items=tuple(items.values()),
        commits=(head,),
    )


def _from_table_row(row: comments.Row) -> ParsedFinding:
    parsed = ReviewerComment(
        "", row.severity or "blocking", row.summary, row.summary, row.path or None, row.line, row.line
    )
    return _with_comment_per_reviewer(row.id, parsed, row.found_by)


def _from_thread(thread: Thread, commit: str | None) -> ParsedFinding | None:
    parsed = comments.parse_inline_comment(thread, thread.comments[0], "", commit)
    first, _, rest = parsed.body.partition("\n\n")
    heading = _HEADING.fullmatch(first)
    if heading is None or heading[2] not in SEVERITY_NAMES:
        return None
    parsed = replace(
        parsed,
        severity=SEVERITY_NAMES[heading[2]],
        severity_is_assumed=False,
        body=rest,
        summary=rest.partition("\n")[0],
    )
    if heading[4] and parsed.start:  # Gitea anchors a comment to one line, whatever it is about.
        parsed = replace(parsed, start=int(heading[4]), end=int(heading[5]))
    return _with_comment_per_reviewer(heading[1], parsed, heading[3])


def _with_comment_per_reviewer(name: str, parsed: ReviewerComment, reviewers: str) -> ParsedFinding:
    return ParsedFinding(name, tuple(replace(parsed, reviewer=reviewer) for reviewer in reviewers.split(", ")))
