"""Loads a task's review, or a standalone review, from the store."""

import json
from dataclasses import replace

from orchestrator.apply_review.parsed_review import ParsedFinding, ParsedReview, ReviewerComment
from orchestrator.core.panel import unfinished
from orchestrator.domain.errors import SetupError
from orchestrator.domain.findings import Finding, Observation
from orchestrator.domain.standalone import StandaloneReview
from orchestrator.domain.subjects import Subject
from orchestrator.project.project import Project
from orchestrator.workspace.line_anchors import Anchor, relocate


def load(project: Project, subject: Subject) -> ParsedReview:
    panel = subject.panel
    if panel is None or not panel.answers:
        raise SetupError("no_review", f"Task {subject.id} has not been reviewed yet.")
    target = subject.target if isinstance(subject, StandaloneReview) else None
    return ParsedReview(
        source=f"the review of {target.name if target else f'task {subject.id}'}",
        verdict=subject.verdict,
        reviewers=tuple(dict.fromkeys(assignment.reviewer for assignment in panel.assignments)),
        items=tuple(
            _parsed_finding(project, subject, panel.head, finding) for finding in subject.findings if finding.is_open
        ),
        commits=(panel.head,),
        on_top_of=panel.base if target and target.scope == "working-tree" else None,
        warnings=tuple(f"{assignment.key} gave no complete review." for assignment in unfinished(panel)),
    )


def _parsed_finding(project: Project, subject: Subject, head: str, finding: Finding) -> ParsedFinding:
    reports = {report.reviewer: report for report in finding.reports if not report.retracted}
    comments = (
        _comment(finding, report, _reviewed_commit(project, subject, report.round) or head)
        for report in reports.values()
    )
    return ParsedFinding(finding.id, tuple(_relocated(project, comment, head) for comment in comments))


def _reviewed_commit(project: Project, subject: Subject, round: int) -> str | None:
    record = project.store.artifact(subject.id, f"review-r{round}.json")
    return str(json.loads(record)["head"]) if record else None


def _comment(finding: Finding, report: Observation, commit: str) -> ReviewerComment:
    return ReviewerComment(
        reviewer=report.reviewer,
        # A finding never becomes less severe, whatever its latest version says.
        severity=finding.severity if report.reviewer == finding.lead.reviewer else report.severity,
        summary=report.issue,
        body="\n\n".join(filter(None, (report.issue, report.evidence, report.suggestion))),
        path=report.file,
        start=report.line,
        end=report.end_line or report.line,
        commit=commit,
        replacement=report.replacement,
    )


def _relocated(project: Project, comment: ReviewerComment, head: str) -> ReviewerComment:
    """Move a comment from an earlier round to its place in `head`, if its lines are unchanged."""
    private_git, old = project.private_git, comment.commit
    if old in (None, head) or not (
        old and comment.path and comment.start and comment.end and private_git.repository.resolve(old)
    ):
        return comment
    moved = relocate(private_git, Anchor(comment.path, comment.start), old, head)
    if moved.line is None or not moved.intact:
        return comment
    end = moved.line + comment.end - comment.start
    before, after = (
        (private_git.text(*where) or "").split("\n") for where in ((old, comment.path), (head, moved.path))
    )
    is_same = before[comment.start - 1 : comment.end] == after[moved.line - 1 : end]
    return replace(comment, path=moved.path, start=moved.line, end=end, commit=head) if is_same else comment
