"""The moves that every rule is made of."""

from collections.abc import Iterable

from orchestrator.domain.steps import (
    Check,
    CleanUp,
    HandOver,
    Implement,
    Merge,
    Plan,
    Publish,
    Review,
    Step,
    Triage,
    Verify,
    Veto,
    Work,
)
from orchestrator.domain.tasks import Phase, Setback, Task

_PHASE_OF: dict[type[Work], Phase] = {
    Plan: "planning",
    Implement: "implementing",
    Check: "checking",
    Review: "reviewing",
    Verify: "reviewing",
    Publish: "publishing",
    Triage: "triage",
    Veto: "veto",
    Merge: "merging",
    HandOver: "taken",
}


class Stale(Exception):
    """A result that nobody waits for any more."""


def issue(task: Task, work: Iterable[Work], *, tries: int = 0, not_before: float = 0.0) -> Task:
    """Add steps, and enter the phase that they belong to."""
    for item in work:
        number = task.steps_issued + 1
        step = Step(key=f"{number:03}-r{task.round}-{item.kind}", work=item, tries=tries, not_before=not_before)
        phase = _PHASE_OF.get(type(item), task.phase)
        task = task.but(phase=phase, pending=(*task.pending, step), steps_issued=number)
    return task


def new_round(task: Task, *, only_take_in: bool = False) -> Task:
    task = task.but(round=task.round + 1, epoch=task.epoch + 1, approval=None, override=None)
    return issue(task, [Implement(only_take_in=only_take_in)])


def set_back(task: Task, setback: Setback) -> Task:
    """Record why this tree will not do."""
    task = task.but(setbacks=(*task.setbacks, setback))
    return task.but(rejected_trees=(*task.rejected_trees, task.change.tree)) if task.change else task


def to_approval(task: Task) -> Task:
    assert task.passed_gates, "only a head that passed its gates may reach the approval gate"
    return task.but(phase="approval", pending=(), escalation=None, approval=None)


def put_forward(task: Task) -> Task:
    """On to the approval gate. On a forge, the way there leads through the pull request and its CI."""
    task = to_approval(task)
    return issue(task, [Publish()]) if task.source else task


def close(task: Task, phase: Phase) -> Task:
    return issue(task.but(phase=phase, pending=(), escalation=None), [CleanUp()])
