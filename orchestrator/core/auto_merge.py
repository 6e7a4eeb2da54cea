"""The merge policy `auto`: which approved changes need no person, and their veto window."""

from orchestrator.core.evidence import shortfalls
from orchestrator.core.transitions import checked_commit, enter, submit, wait_for_approval
from orchestrator.core.warnings import warnings_for
from orchestrator.domain import states
from orchestrator.domain.steps import VetoStep
from orchestrator.domain.tasks import Task
from orchestrator.domain.text import without_email
from orchestrator.domain.waiting import Delay

_NO_GATES = "there are no gates"


def needs_a_person(task: Task) -> str | None:
    """Why this change may not merge by itself."""
    found = _reasons(task)[:1]
    if task.rules.evidence.required and (lacks := shortfalls(task)):
        found.append(f"evidence.required is not met: {'; '.join(lacks)}")
    return ", and ".join(found) or None


def _reasons(task: Task) -> list[str]:
    reasons = {
        "a maintainer has given feedback": bool(task.feedback),
        f"{without_email(task.held_by or 'an operator')} put it on hold": task.held,
        "the verdict is not approve": task.verdict != "approve",
        "its risk is not low": task.current_change.classification.risk_level != "low",
        _NO_GATES: not task.gates,
        "a finding was overruled": any(finding.state == "dismissed" for finding in task.findings),
        "it has flags": any(warnings_for(task)),
        "its commit message is refused": bool(task.commit_message and task.commit_message.problem),
    }
    return [reason for reason, applies in reasons.items() if applies]


def is_routine(task: Task) -> bool:
    """Whether nothing about this change in particular calls for a closer look."""
    return not (task.merge_problem or task.approved_before) and _reasons(task) in ([], [_NO_GATES])


def stopped_by_config(task: Task, *, still_automatic: bool, requires_evidence: bool) -> str | None:
    """Why the config, as it is now, will not let the veto window end in a merge."""
    if not still_automatic:
        return "the merge policy is no longer `auto`"
    if requires_evidence and (lacks := shortfalls(task)):
        return f"evidence.required is now set, and is not met: {'; '.join(lacks)}"
    return None


def passing_delay(delay: Delay) -> Delay:
    """A pause or a low disk, as it bears on a veto window: it only puts the merge off."""
    return Delay(waiting_for="veto", reason=f"{delay.reason}. After that it merges, unless it is held")


def why_not_automatic(task: Task) -> str | None:
    """Why a change that is up for approval under the policy `auto` is not about to merge.

    In the veto window, the scheduler records a pause or a stricter config as the task's delay.
    """
    if task.phase == "veto":
        if (reason := needs_a_person(task)) or task.delay is None:
            return reason
        return (task.delay if task.delay.waiting_for == "veto" else passing_delay(task.delay)).reason
    return needs_a_person(task) if task.phase == "approval" and task.rules.veto_window is not None else None


def merges_at(task: Task) -> float | None:
    """When it merges by itself, if it will as things stand."""
    state = task.state
    return state.closes_at if isinstance(state, states.VetoWindow) and not why_not_automatic(task) else None


def approved_by_panel(task: Task, now: float) -> Task:
    return submit(task) if task.on_forge else seek_approval(task, now)


def seek_approval(task: Task, now: float) -> Task:
    """For a head that has passed everything: open the veto window if it may merge by itself, or else ask a person."""
    window = task.rules.veto_window
    if window is None or needs_a_person(task):
        return wait_for_approval(task)
    state = states.VetoWindow(commit=checked_commit(task), closes_at=now + window)
    return enter(task, state, VetoStep(), not_before=state.closes_at)
