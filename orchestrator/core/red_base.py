"""Gates that fail on the base too. That is no task's fault, so it costs no repair and ends by itself."""

from collections.abc import Sequence

from orchestrator.core.auto_merge import POLICY, approved_by_panel
from orchestrator.core.escalations import escalate
from orchestrator.core.transitions import Stale, add_steps, new_round
from orchestrator.domain import events
from orchestrator.domain.changes import GateResult
from orchestrator.domain.steps import MergeStep, ProbeStep, Step, Work
from orchestrator.domain.tasks import RedBase, Task
from orchestrator.domain.text import listing


def is_to_blame(gates: Sequence[GateResult]) -> bool:
    failed = [gate for gate in gates if gate.outcome == "failed"]
    return bool(failed) and all(gate.on_base for gate in failed)


def wait(task: Task, commit: str, gates: Sequence[GateResult], redo: Work) -> Task:
    failed = [gate for gate in gates if gate.outcome == "failed"]
    names = tuple(gate.name for gate in failed)
    task = escalate(
        task,
        "environment",
        f"{task.base_branch} is red: {listing(names)} fails at {commit[:12]}, without this change too.",
        *(f"  {gate.name}: {gate.detail}" for gate in failed),
        "Every task that meets this goes on by itself once it is mended. `agent-flow add --fixes-base` queues the fix.",
        redo=[redo],
    )
    assert task.escalation is not None
    red = RedBase(commit=commit, gates=names)
    return task.but(escalation=task.escalation.but(red_base=red, options=("retry", "fix", "cancel")))


def moved(task: Task, event: events.BaseMoved) -> Task:
    if task.escalation is None or task.red_base is None or task.pending:
        raise Stale(f"task {task.id} is not waiting for its base to move")
    raised_in = task.epoch if task.escalation.epoch is None else task.escalation.epoch
    escalation = task.escalation.but(red_base=task.red_base.but(commit=event.commit), epoch=raised_in)
    return add_steps(task.but(escalation=escalation, epoch=task.epoch + 1), [ProbeStep()])


def probed(task: Task, event: events.Probed, step: Step) -> Task:
    if not (event.is_green and task.escalation and task.red_base):
        return task
    redo, commit = task.escalation.redo, task.red_base.commit
    task = task.but(escalation=None, merge_problem=None)
    if any(isinstance(work, MergeStep) for work in redo):
        return merge_again(task, redo, event.at)
    return new_round(task.but(catch_up=commit, gates=()), only_take_in=True)


def merge_again(task: Task, redo: Sequence[Work], now: float) -> Task:
    """A person's approval holds, unless it was put on hold meanwhile. The policy's gets a new veto window."""
    return add_steps(task, redo) if task.approval and task.approval.by != POLICY else approved_by_panel(task, now)
