"""The merge policy `auto`: which approved changes need no person."""

from orchestrator.core.transitions import add_steps, submit, to_approval
from orchestrator.core.warnings import warnings_for
from orchestrator.domain.steps import VetoStep
from orchestrator.domain.tasks import Task

POLICY = "merge policy"
"""The approver's name when there is no person."""


def needs_a_person(task: Task) -> str | None:
    """Why this change may not merge by itself."""
    reasons = {
        "a maintainer has given feedback": bool(task.feedback),
        "you put it on hold": task.held,
        "the verdict is not approve": task.verdict != "approve",
        "its risk is not low": task.frozen.classification.risk_level != "low",
        "there are no gates": not task.gates,
        "a finding was overruled": any(finding.state == "dismissed" for finding in task.findings),
        "it has flags": any(warnings_for(task)),
    }
    return next((reason for reason, applies in reasons.items() if applies), None)


def approved_by_panel(task: Task, now: float) -> Task:
    return submit(task) if task.on_forge else at_the_gate(task, now)


def at_the_gate(task: Task, now: float) -> Task:
    task, window = to_approval(task), task.rules.veto_window
    return task if window is None or needs_a_person(task) else add_steps(task, [VetoStep()], not_before=now + window)
