"""The moves that every rule is made of."""

from collections.abc import Iterable

from orchestrator.domain.steps import (
    CleanUpStep,
    GatesStep,
    HandOverStep,
    ImplementStep,
    MergeStep,
    PlanStep,
    PublishStep,
    ReviewStep,
    Step,
    TriageStep,
    VerifyStep,
    VetoStep,
    Work,
)
from orchestrator.domain.subjects import S
from orchestrator.domain.tasks import FailedRound, Phase, Task

_PHASE_OF: dict[type[Work], Phase] = {
    PlanStep: "planning",
    ImplementStep: "implementing",
    GatesStep: "checking",
    ReviewStep: "reviewing",
    VerifyStep: "reviewing",
    PublishStep: "publishing",
    TriageStep: "triage",
    VetoStep: "veto",
    MergeStep: "merging",
    HandOverStep: "taken",
}


class Stale(Exception):
    """A result that nobody waits for any more."""


def add_steps(task: S, work: Iterable[Work], *, tries: int = 0, not_before: float = 0.0) -> S:
    """Add steps. A task also enters the phase that they belong to."""
    for item in work:
        number = task.steps_issued + 1
        step = Step(key=f"{number:03}-r{task.round}-{item.kind}", work=item, tries=tries, not_before=not_before)
        task = task.but(pending=(*task.pending, step), steps_issued=number)
        if isinstance(task, Task) and type(item) in _PHASE_OF:
            task = task.but(phase=_PHASE_OF[type(item)])
    return task


def new_round(task: Task, *, only_take_in: bool = False) -> Task:
    task = task.but(round=task.round + 1, epoch=task.epoch + 1, approval=None, override=None)
    return add_steps(task, [ImplementStep(only_take_in=only_take_in)])


def record_failed_round(task: Task, failed_round: FailedRound) -> Task:
    """Record why this tree will not do."""
    task = task.but(failed_rounds=(*task.failed_rounds, failed_round))
    return task.but(rejected_trees=(*task.rejected_trees, task.change.tree)) if task.change else task


def to_approval(task: Task) -> Task:
    assert task.passed_gates, "only a head that passed its gates may reach the approval gate"
    return task.but(phase="approval", pending=(), escalation=None, approval=None)


def submit(task: Task) -> Task:
    """On to the approval gate. On a forge, the way there leads through the pull request and its CI."""
    task = to_approval(task)
    return add_steps(task, [PublishStep()]) if task.on_forge else task


def close(task: Task, phase: Phase) -> Task:
    return add_steps(task.but(phase=phase, pending=(), escalation=None), [CleanUpStep()])
