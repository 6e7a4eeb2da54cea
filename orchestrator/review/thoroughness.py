"""Whether a panel's reviewers showed their work."""

from collections.abc import Iterable

from orchestrator.domain.panels import Panel
from orchestrator.domain.specs import Criterion
from orchestrator.domain.text import is_blank


def review_shortfall(panel: Panel | None, criteria: Iterable[Criterion]) -> str | None:
    """None if some reviewer gave evidence for each criterion, and some reviewer said what it tried."""
    reports = [answer.report for answer in (panel.answers.values() if panel else ()) if answer.report]
    evidenced = {c.id for report in reports for c in report.criteria if c.met and not is_blank(c.evidence or "")}
    if any(criterion.id not in evidenced for criterion in criteria):
        return "the review gave no evidence for a criterion"
    has_tried = any(not is_blank(attempt) for report in reports for attempt in report.tried or ())
    return None if has_tried else "the review tried nothing"
