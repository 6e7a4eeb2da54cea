"""The merge queue, and the check of what lands, in words and as JSON."""

from collections.abc import Iterator
from typing import Any

from orchestrator.domain.landing import Landing
from orchestrator.domain.tasks import Task
from orchestrator.domain.text import listing, one_line
from orchestrator.views.phrases import flag_line


def queue_wait(task: Task) -> str:
    """It is recorded as the task's delay, so it names no other task: that would change with every merge."""
    if task.waiting_conflicts:
        paths = listing(map(one_line, task.waiting_conflicts))
        return f"it conflicts with {task.base_branch} in {paths}, and is repaired when it is first in the merge queue"
    return "a merge ahead of it in the queue is delayed"


def queue_line(task: Task) -> str | None:
    if (position := task.queue_position) is None:
        return None
    behind = f", waiting for task {position.waits_for}" if position.waits_for else ""
    return f"number {position.number} in the merge queue of {task.base_branch}{behind}"


def landing_line(landing: Landing) -> str:
    change = landing.change
    gates = listing((f"{gate.name} {gate.outcome}" for gate in landing.gates), 20) or "no gates run"
    source = ", as in the round" if landing.is_reused else ""
    return f"tree {change.tree[:12]} on {change.base[:12]}: {change.classification.risk_level} risk, {gates}{source}"


def landing_lines(task: Task) -> Iterator[str]:
    """The check, and then whatever it found that the round's had not."""
    if task.landing is None:
        return
    yield landing_line(task.landing)
    now, before = task.landing.change.classification, task.current_change.classification
    yield from (one_line(reason) for reason in now.reasons if reason not in before.reasons)
    known = {flag.but(line=None) for flag in before.flags}
    yield from (one_line(flag_line(flag), 400) for flag in now.flags if flag.but(line=None) not in known)
    gates = (gate for gate in task.landing.gates if gate.detail and gate not in task.gates)
    yield from (one_line(f"{gate.name}: {gate.detail}", 400) for gate in gates)


def landing_json(task: Task) -> dict[str, Any]:
    """The keys that a task's JSON has about its merge."""
    position, landing, approved = task.queue_position, task.landing, task.resolves
    return {
        "merge_queue": position
        and {"position": position.number, "waits_for": position.waits_for, "conflicts": list(task.waiting_conflicts)},
        "landing": landing
        and {
            "base": landing.change.base,
            "tree": landing.change.tree,
            "risk": landing.change.classification.risk_level,
            "flags": [flag.model_dump() for flag in landing.change.classification.flags],
            "gates": [gate.model_dump() for gate in landing.gates],
            "reused": landing.is_reused,
        },
        "approved_before": approved and approved.model_dump(),
    }
