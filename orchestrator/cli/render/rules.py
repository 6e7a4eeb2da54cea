"""A standing rule, laid out for a person."""

from __future__ import annotations

from typing import TYPE_CHECKING

from orchestrator.domain.text import one_line

if TYPE_CHECKING:
    from orchestrator.domain.suppressions import Suppression


def describe_rule(rule: Suppression) -> str:
    report = rule.lead
    place = one_line(", ".join(filter(None, (report.file, report.symbol, report.defect))) or "no file")
    return (
        f"{rule.id} [{report.severity}] {place}: {one_line(report.issue, 400)}\n"
        f"   {rule.by}, on {rule.finding} of task {rule.task}: {one_line(rule.reason, 400)}"
    )
