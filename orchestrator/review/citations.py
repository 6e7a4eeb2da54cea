"""Checks that the file, lines and quotes that a finding cites exist in the reviewed commits."""

from collections.abc import Callable

from orchestrator.domain.findings import Observation
from orchestrator.domain.reports import ReportedFinding, RuleRef
from orchestrator.domain.text import one_line, unix_lines

ReadVersions = Callable[[str], list[str]]
"""Returns a path's text at the head and at the base, leaving out a commit that has no such file."""


def check_citations(
    finding: ReportedFinding, versions: ReadVersions, at_base: ReadVersions, reviewer: str, round: int
) -> tuple[Observation, list[str]]:
    """Return the finding with its false citations removed, and a complaint about each."""
    complaints: list[str] = []
    if finding.file is None:
        finding = finding.but(line=None, end_line=None, replacement=None)
    elif error := location_error(finding.file, finding.line, finding.end_line, versions):
        complaints.append(error)
        file = finding.file if versions(finding.file) else None
        finding = finding.but(file=file, line=None, end_line=None, replacement=None)
    if misquoted := [ref for ref in finding.rule_refs or () if not _is_quoted(ref, versions)]:
        complaints += [f'"{one_line(ref.quote, 80)}" is not in {ref.source}, letter for letter.' for ref in misquoted]
        finding = finding.but(rule_refs=tuple(ref for ref in finding.rule_refs or () if ref not in misquoted))
    # A design decision excuses a finding only if the base has it. Otherwise a change could record its own defect as a
    # decision.
    if (decision := finding.accepted_by) and _is_quoted(decision, at_base):
        finding = finding.but(severity="nit", category="IMPL_ERROR")
    elif decision:
        complaints.append(f'"{one_line(decision.quote, 80)}" is not in {decision.source} as the base has it.')
        finding = finding.but(accepted_by=None)
    return Observation(**dict(finding), reviewer=reviewer, round=round, unverified=bool(complaints)), complaints


def location_error(file: str, line: int | None, end_line: int | None, versions: ReadVersions) -> str | None:
    texts = versions(file)
    if not texts:
        return f"There is no file {file} in the reviewed commit or its base."
    length = max(text.count("\n") + (not text.endswith("\n")) for text in texts)
    if (last := max(line or 0, end_line or 0)) > length:
        return f"{file} has {length} lines, so there is no line {last}."
    if end_line and end_line < (line or 0):
        return f"In {file}, end_line {end_line} comes before line {line}."
    return None


def _is_quoted(ref: RuleRef, versions: ReadVersions) -> bool:
    quote = unix_lines(ref.quote).strip()
    return bool(quote) and any(quote in unix_lines(text) for text in versions(ref.source))
