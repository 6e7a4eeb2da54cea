"""Parses the current reviews of AI Diff Reviewer, a CI action that may post one for each of several model providers."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from orchestrator.apply_review import comments
from orchestrator.apply_review.parsed_review import ParsedFinding, ParsedReview, ReviewerComment
from orchestrator.domain.reports import SEVERITIES
from orchestrator.forges.models import Comment, PullReview, Thread

_MARKER = "<!-- ai-pr-reviewer-marker -->"
_PROVIDER = re.compile(r"<!-- ai-pr-reviewer-provider: *([\w.-]+) *-->")
_FULL_SHA = re.compile(r"Full SHA:\W*([0-9a-f]{40})")
_SHORT_SHA = re.compile(r"AI review for\W*([0-9a-f]{7,40})")
_VERDICT = re.compile(r"(?im)^\W*Verdict\W*:\W*(\w.*)$")
_DEFAULT_PROVIDER = "ai-diff-reviewer"
_LABEL = "self-reviewed:"
_CommentT = TypeVar("_CommentT", bound=Comment)


@dataclass(frozen=True)
class _ProviderRun:
    name: str
    commit: str | None
    review: PullReview | None
    warning: str | None


def parse(
    posts: Sequence[Comment],
    reviews: Sequence[PullReview],
    threads: Sequence[Thread],
    labels: Sequence[str],
    is_trusted: Callable[[str], bool],
) -> ParsedReview | None:
    markers = [comment for comment in posts if not comment.minimized and comment.body.lstrip().startswith(_MARKER)]
    # Anybody can paste the marker, so an untrusted author's counts only if no trusted author posted one.
    authors = list(dict.fromkeys(marker.author for marker in reversed(markers)))
    chosen = os.environ.get("AIPRR_BOT_LOGIN", "").strip()
    bot = chosen or next(filter(is_trusted, authors), None) or next(iter(authors), "")
    latest = {_provider(marker): marker for marker in _visible_posts_by(markers, bot)}
    if not latest:
        return None
    runs = [_provider_run(name, marker, _visible_posts_by(reviews, bot)) for name, marker in latest.items()]
    bodies = {run.name: run.review.body for run in runs if run.review}
    done = {label.removeprefix(_LABEL) for label in labels if label.startswith(_LABEL)}
    warnings = [
        *([] if chosen or is_trusted(bot) else [f"{bot}, who posted this review, has no write access here."]),
        *(run.warning for run in runs if run.warning),
        *(
            f"{name} has no {_LABEL}{name} label, so it may not have finished."
            for name in bodies
            if done and name not in done
        ),
    ]
    verdicts = {name: text for name, body in bodies.items() if (text := _verdict(body))}
    return ParsedReview(
        source=f"AI Diff Reviewer's review by {bot}",
        verdict="; ".join(f"{name}: {text}" if len(runs) > 1 else text for name, text in verdicts.items()) or None,
        reviewers=tuple(bodies),
        items=_group_into_findings([parsed for run in runs for parsed in _comments_of(run, threads)]),
        commits=tuple(dict.fromkeys(run.commit or "unknown" for run in runs if run.review)),
        notes=tuple(dict.fromkeys(line for body in bodies.values() for line in comments.section(body, "Notes"))),
        warnings=tuple(warnings),
    )


def _visible_posts_by(posts: Sequence[_CommentT], bot: str) -> list[_CommentT]:
    """The bot's posts that are not minimized. `[bot]` is ignored, because only one of GitHub's APIs adds it."""
    name = bot.removesuffix("[bot]").casefold()
    return [entry for entry in posts if not entry.minimized and entry.author.removesuffix("[bot]").casefold() == name]


def _provider(post: Comment) -> str:
    return match[1] if (match := _PROVIDER.search(post.body)) else _DEFAULT_PROVIDER


def _provider_run(name: str, marker: Comment, reviews: Sequence[PullReview]) -> _ProviderRun:
    heading = next((line for line in marker.body.splitlines() if line.startswith("#")), marker.body).lower()
    named = _FULL_SHA.search(marker.body) or _SHORT_SHA.search(marker.body)
    commit = named[1] if named else None
    own = (review for review in reversed(reviews) if name in (_provider(review), _DEFAULT_PROVIDER))
    review = next((review for review in own if (review.commit or "").startswith(commit or "")), None)
    if review:
        return _ProviderRun(
            name, review.commit, review, f"{name} reports that it failed." if "failed" in heading else None
        )
    state = "is still at work" if "working" in heading else "failed" if "failed" in heading else "has no live review"
    return _ProviderRun(name, commit, None, f"{name} {state}" + (f", on {commit[:12]}." if commit else "."))


def _verdict(body: str) -> str | None:
    line = _VERDICT.search(body)
    return line[1].strip("* \r") if line else next(iter(comments.section(body, "Verdict")), None)


def _comments_of(run: _ProviderRun, threads: Sequence[Thread]) -> Iterator[ReviewerComment]:
    """A provider's comments. Each takes its severity from the row of the summary table that overlaps its lines."""
    if run.review is None:
        return
    rows = [row for row in comments.rows(run.review.body) if row.severity]
    unused = list(rows)
    own = ((thread, comment) for thread in threads for comment in thread.comments if comment.review == run.review.id)
    # Match the narrowest comments first. Otherwise a wide comment would take the row of one inside it.
    for thread, comment in sorted(own, key=lambda pair: len(_span(pair[0]))):
        parsed, span = comments.parse_inline_comment(thread, comment, run.name, run.commit), _span(thread)
        matching = [row for row in rows if row.path == parsed.path and row.overlaps(span)]
        row = min(matching, key=lambda r: (r not in unused, SEVERITIES.index(r.severity or "nit")), default=None)
        unused = [other for other in unused if other is not row]
        if row:
            parsed = replace(parsed, severity=row.severity or "nit", summary=row.summary, severity_is_assumed=False)
        if not comment.minimized:
            yield parsed
    for row in unused:
        yield ReviewerComment(
            run.name, row.severity or "nit", row.summary, row.summary, row.path or None, row.line, row.line
        )


def _span(thread: Thread) -> range:
    last = thread.original_line or thread.line or 0
    return range((thread.original_start_line if thread.original_line else thread.start_line) or last, last + 1)


def _group_into_findings(all_parsed: Sequence[ReviewerComment]) -> tuple[ParsedFinding, ...]:
    """Group different providers' comments on overlapping lines. Two from the same provider are never grouped."""
    groups: list[list[ReviewerComment]] = []
    for parsed in sorted(all_parsed, key=lambda p: (p.path or "", p.start or 0)):
        others = (group for group in groups if all(other.reviewer != parsed.reviewer for other in group))
        existing = next((group for group in others if any(_overlap(parsed, other) for other in group)), None)
        if existing is None:
            groups.append([parsed])
        else:
            existing.append(parsed)
    groups.sort(key=lambda group: min(SEVERITIES.index(parsed.severity) for parsed in group))
    return tuple(
        ParsedFinding(f"F{number}", tuple(group), grouped_by_location=True) for number, group in enumerate(groups, 1)
    )


def _overlap(one: ReviewerComment, other: ReviewerComment) -> bool:
    if one.path != other.path or one.path is None:
        return False
    if not (one.start and one.end and other.start and other.end):
        return one.start is None and other.start is None
    return one.start <= other.end and other.start <= one.end
