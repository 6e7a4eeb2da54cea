"""A finding: one defect, with every reviewer's report of it. A subject's findings together are its ledger."""

from collections.abc import Sequence
from typing import Literal

from orchestrator.domain.model import Model
from orchestrator.domain.reports import SEVERITIES, Category, ReportedFinding, Severity
from orchestrator.domain.repro import Script

PERMISSION_VIOLATION = "permission-violation"
FindingState = Literal["open", "fixed", "withdrawn", "disputed", "dismissed", "refuted"]


class SuppressionRef(Model):
    """The standing rule under which a finding is dismissed."""

    id: str
    by: str
    reason: str

    @property
    def words(self) -> str:
        return f"By standing rule {self.id}: {self.reason}"


class Observation(ReportedFinding):
    """One reviewer's version of a finding."""

    reviewer: str
    round: int
    unverified: bool = False
    """The place or a quotation that it gave did not exist, and has been removed."""
    retracted: bool = False
    """Withdrawn by its author, later in the same review."""
    overruled_by: SuppressionRef | None = None


def most_severe(reports: Sequence[Observation]) -> Observation:
    return min(reports, key=lambda r: (r.retracted, r.category == "IMPL_ERROR", SEVERITIES.index(r.severity)))


def suppression_of(reports: Sequence[Observation]) -> SuppressionRef | None:
    """The rule that dismisses these reports. They were grouped by wording, so it must cover the most severe too."""
    standing = [report for report in reports if not report.retracted]
    if not standing or any(report.stops_approval and not report.overruled_by for report in standing):
        return None
    worst = most_severe(standing).severity
    return next(
        (r.overruled_by for r in standing if r.overruled_by and (r.severity == worst or r.stops_approval)), None
    )


class Remark(Model):
    """Something said about a finding after it was raised."""

    round: int
    by: str
    says: str
    text: str = ""


class Finding(Model):
    id: str
    state: FindingState = "open"
    severity: Severity
    category: Category
    file: str | None = None
    line: int | None = None
    reports: tuple[Observation, ...]
    remarks: tuple[Remark, ...] = ()
    survived: int = 0
    """How many attempts to fix it have left a reviewer still seeing it."""
    rule: str | None = None
    """The standing rule that dismissed it, if it was no person."""
    scripts: tuple[Script, ...] = ()
    """Each different `repro` of its reports."""

    @property
    def lead(self) -> Observation:
        """The report whose words are shown for it: the most severe, so that a blocker is not described as a nit."""
        return most_severe(self.reports)

    @property
    def issue(self) -> str:
        return self.lead.issue

    @property
    def round(self) -> int:
        return self.reports[0].round

    @property
    def found_by(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(report.reviewer for report in self.reports))

    @property
    def unverified(self) -> bool:
        return all(report.unverified for report in self.reports)

    @property
    def spec_accepted(self) -> bool:
        return all(report.accepted_by for report in self.reports)

    @property
    def is_open(self) -> bool:
        return self.state in ("open", "disputed")

    @property
    def is_serious(self) -> bool:
        return self.severity == "blocking" or self.category != "IMPL_ERROR"

    @property
    def blocks(self) -> bool:
        return self.is_open and self.is_serious

    @property
    def reproduces(self) -> bool:
        """While it does, it cannot be closed as fixed or refuted."""
        return any(script.reproduces for script in self.scripts)

    @property
    def still_fails(self) -> bool:
        """It reproduces, and that was seen in the latest run, which did not merely time out or fail to start."""
        return any(s.reproduces and s.last_run and s.last_run.shows_defect for s in self.scripts)

    @property
    def place(self) -> str:
        return ":".join(str(part) for part in (self.file, self.line) if part)

    def noting(self, remark: Remark, state: FindingState) -> "Finding":
        rule = self.rule if state == self.state else None
        return self.but(state=state, rule=rule, remarks=(*self.remarks, remark))


Ledger = tuple[Finding, ...]
