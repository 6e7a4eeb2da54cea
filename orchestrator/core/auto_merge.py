"""The merge policy `auto`: which approved changes need no person, and their veto window."""

from orchestrator.core.evidence import shortfalls
from orchestrator.core.transitions import checked_commit, enter, submit, wait_for_approval
from orchestrator.core.warnings import warnings_for
from orchestrator.domain import states
from orchestrator.domain.steps import VetoStep
from orchestrator.domain.tasks import Task


def needs_a_person(task: Task) -> str | None:
    """Why this change may not merge by itself."""
    reasons = {
        "a maintainer has given feedback": bool(task.feedback),
        "you put it on hold": task.held,
        "the verdict is not approve": task.verdict != "approve",
        "its risk is not low": task.current_change.classification.risk_level != "low",
        "there are no gates": not task.gates,
        "a finding was overruled": any(finding.state == "dismissed" for finding in task.findings),
        "it has flags": any(warnings_for(task)),
    }
    found = [reason for reason, applies in reasons.items() if applies][:1]
    if task.rules.evidence.required and (lacks := shortfalls(task)):
        found.append(f"evidence.required is not met: {'; '.join(lacks)}")
    return ", and ".join(found) or None


def approved_by_panel(task: Task, now: float) -> Task:
    return submit(task) if task.on_forge else seek_approval(task, now)


def seek_approval(task: Task, now: float) -> Task:
    """For a head that has passed everything: open the veto window if it may merge by itself, or else ask a person."""
    window = task.rules.veto_window
    if window is None or needs_a_person(task):
        return wait_for_approval(task)
    state = states.VetoWindow(commit=checked_commit(task), closes_at=now + window)
    return enter(task, state, VetoStep(), not_before=state.closes_at)
