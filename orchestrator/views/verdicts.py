"""A task's verdict in words. `approve` can also mean that every objection was set aside, and the words say which."""

from typing import NamedTuple

from orchestrator.domain.findings import Finding
from orchestrator.domain.tasks import Task
from orchestrator.domain.text import listing
from orchestrator.views.evidence import Mark
from orchestrator.views.phrases import without_email


class VerdictWords(NamedTuple):
    mark: Mark
    text: str
    is_the_reviewers: bool = True
    """False if the change goes on although its reviewers did not approve it."""


def verdict_words(task: Task) -> VerdictWords:
    if task.override:
        return VerdictWords("no", f"Accepted over the escalation {task.override}, with no approval by reviewers", False)
    if task.verdict != "approve":
        return VerdictWords("no", f"Verdict: {(task.verdict or 'none').replace('_', ' ')}")
    answers = task.panel.answers.values() if task.panel else ()
    objected = any(answer.report and answer.report.status != "approved" for answer in answers)
    set_aside = listing(
        (
            _set_aside(finding)
            for finding in task.findings
            if finding.state in ("dismissed", "refuted")
            and (finding.is_serious or (objected and finding.severity == "warning"))
        ),
        3,
    )
    if objected:
        return VerdictWords("maybe", f"A reviewer objected, but {set_aside or 'no blocker stands'}", False)
    if set_aside:
        return VerdictWords("maybe", f"The reviewers approve, after {set_aside}")
    return VerdictWords("yes", "The reviewers approve")


def _set_aside(finding: Finding) -> str:
    if finding.state == "refuted":
        return f"{finding.id} was refuted by a verifier"
    by = next((remark.by for remark in reversed(finding.remarks) if remark.says == "dismissed"), "an operator")
    return f"{finding.id} was overruled by {f'standing rule {finding.rule}' if finding.rule else without_email(by)}"
