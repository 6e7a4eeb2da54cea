"""What is asked of a reviewer who is shown the tester's failing tests. The implementer will read what it writes."""

from collections.abc import Iterator
from dataclasses import dataclass

from orchestrator.domain.reports import ReviewerReport

_WITHHELD = "[withheld]"


@dataclass(frozen=True)
class FailingTests:
    secret_lines: tuple[str, ...]

    def withhold(self, report: ReviewerReport) -> ReviewerReport:
        """The report without any line of the tests. `wrong_tests` may quote them, since no implementer gets that."""
        kept = ReviewerReport.model_validate(self._without_lines(report.model_dump()))
        # A script with lines cut out of it would fail for that reason, and seem to show the defect.
        pairs = zip(report.findings, kept.findings, strict=True)
        findings = tuple(cut if cut.repro == whole.repro else cut.but(repro=None) for whole, cut in pairs)
        return kept.but(findings=findings, wrong_tests=report.wrong_tests)

    def _without_lines(self, value: object) -> object:
        if isinstance(value, dict):
            return {key: self._without_lines(item) for key, item in value.items()}
        if isinstance(value, tuple):
            return tuple(map(self._without_lines, value))
        if isinstance(value, str):
            for line in self.secret_lines:
                value = value.replace(line, _WITHHELD)
        return value

    def complaints(self, report: ReviewerReport) -> Iterator[str]:
        if report.status == "approved" and not (report.wrong_tests or "").strip():
            yield "The tester's tests fail. Raise a blocking finding, or say in `wrong_tests` why they are wrong."
        if self.withhold(report) != report:
            yield "You quote the tester's tests, which the implementer must not see. Describe the behaviour instead."
