"""Gates that fail on the base too. That is not the task's fault: it uses no allowance, and the wait ends by itself."""

from collections.abc import Sequence

from orchestrator.core import merge_queue
from orchestrator.core.auto_merge import approved_by_panel
from orchestrator.core.escalations import escalate
from orchestrator.core.transitions import Stale, enter, new_round, next_epoch
from orchestrator.domain import events
from orchestrator.domain.changes import GateResult
from orchestrator.domain.escalations import Escalation, RedBase
from orchestrator.domain.steps import MergeStep, ProbeStep, Step, Work
from orchestrator.domain.tasks import Task
from orchestrator.domain.text import listing


def is_to_blame(gates: Sequence[GateResult]) -> bool:
    failed = [gate for gate in gates if gate.outcome == "failed"]
    return bool(failed) and all(gate.on_base for gate in failed)


def wait(task: Task, commit: str, gates: Sequence[GateResult], redo: Work, merge_problem: str | None = None) -> Task:
    failed = [gate for gate in gates if gate.outcome == "failed"]
    names = tuple(gate.name for gate in failed)
    return escalate(
        task,
        "environment",
        f"{task.base_branch} is red: {listing(names)} fails at {commit[:12]}, without this change too.",
        *(f"  {gate.name}: {gate.detail}" for gate in failed),
        "Every task that meets this goes on by itself once it is mended. `agent-flow add --fixes-base` queues the fix.",
        redo=[redo],
        red_base=RedBase(commit=commit, gates=names),
        approval=task.approval,
        merge_problem=merge_problem,
    )


def moved(task: Task, event: events.BaseMoved) -> Task:
    if task.escalation is None or task.red_base is None or task.pending:
        raise Stale(f"task {task.id} is not waiting for its base to move")
    raised_in = task.epoch if task.escalation.epoch is None else task.escalation.epoch
    escalation = task.escalation.but(red_base=task.red_base.but(commit=event.commit), epoch=raised_in)
    return enter(next_epoch(task), task.state.but(escalation=escalation), ProbeStep())


def probed(task: Task, event: events.Probed, step: Step) -> Task:
    if not (event.is_green and task.escalation and task.red_base):
        return task
    if interrupted_a_merge(task.escalation):
        return merge_again(task, event.at)
    to_take_in = task.to_take_in.but(catch_up=task.red_base.commit)
    return new_round(task.but(gates=()), to_take_in=to_take_in, only_take_in=True)


def interrupted_a_merge(escalation: Escalation) -> bool:
    return any(isinstance(work, MergeStep) for work in escalation.redo)


def merge_again(task: Task, now: float) -> Task:
    """A person's approval still holds, unless `hold` has voided it. The merge policy needs a new veto window."""
    approval = task.approval
    if approval is None or approval.is_automatic:
        return approved_by_panel(task, now)
    return merge_queue.join(task, approval, now)
