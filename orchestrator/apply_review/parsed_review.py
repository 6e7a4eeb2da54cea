"""A review in one shape, whoever wrote it."""

from dataclasses import dataclass

from orchestrator.domain.reports import SEVERITIES, Severity

SEVERITY_NAMES: dict[str, Severity] = {
    "blocking": "blocking", "critical": "blocking", "warning": "warning", "nit": "nit", "info": "nit",
}  # fmt: skip


@dataclass(frozen=True)
class ReviewerComment:
    """What one reviewer said about one place."""

    reviewer: str
    severity: Severity
    summary: str
    body: str
    path: str | None = None
    start: int | None = None
    end: int | None = None
    commit: str | None = None
    """The commit whose lines those are."""
    replacement: str | None = None
    body_shows_replacement: bool = False
    hunk: str = ""
    obstacle: str | None = None
    """Why the replacement cannot be applied, if there is a reason."""
    severity_is_assumed: bool = False
    """True if the review gave no severity for this comment."""

    @property
    def can_be_applied(self) -> bool:
        return self.replacement is not None and self.obstacle is None and bool(self.path and self.start)

    @property
    def place(self) -> str:
        span = f"{self.start}-{self.end}" if self.end != self.start else self.start
        return ":".join(str(part) for part in (self.path, span) if part)


@dataclass(frozen=True)
class ParsedFinding:
    """One finding, in the words of each reviewer who made it."""

    id: str
    comments: tuple[ReviewerComment, ...]
    grouped_by_location: bool = False
    """True if the comments share only their lines.

    They may be about different things, so only the suggestion of a most severe one counts as a fix.
    """

    @property
    def most_severe(self) -> ReviewerComment:
        return min(self.comments, key=lambda comment: (SEVERITIES.index(comment.severity), comment.severity_is_assumed))

    @property
    def severity(self) -> Severity:
        return self.most_severe.severity

    @property
    def fix(self) -> ReviewerComment | None:
        """The suggestion to offer: the one from the most severe comment, and among those the longest."""
        usable = (comment for comment in self.comments if comment.can_be_applied)
        usable = (comment for comment in usable if comment.severity == self.severity or not self.grouped_by_location)
        return min(usable, key=lambda p: (SEVERITIES.index(p.severity), -len(p.replacement or "")), default=None)

    @property
    def place(self) -> str:
        return (self.fix or self.most_severe).place

    @property
    def reviewers(self) -> list[str]:
        return list(dict.fromkeys(comment.reviewer for comment in self.comments))


@dataclass(frozen=True)
class ParsedReview:
    source: str
    verdict: str | None
    """None if the review gives none."""
    reviewers: tuple[str, ...]
    items: tuple[ParsedFinding, ...]
    commits: tuple[str, ...]
    """The reviewed commits. Reviewers that ran separately may have seen different ones."""
    on_top_of: str | None = None
    """For a review of uncommitted work, the commit that was HEAD at the time."""
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()

    def ranked(self) -> list[ParsedFinding]:
        return sorted(self.items, key=lambda item: (SEVERITIES.index(item.severity), -len(item.reviewers)))

    @property
    def conclusion(self) -> str:
        blocks = any(item.severity == "blocking" for item in self.items)
        return self.verdict or ("request_changes" if blocks else "comment" if self.items else "no findings")
