"""Gates that fail on the base too. That is not the task's fault: it uses no allowance, and the wait ends by itself."""

from collections.abc import Iterable, Sequence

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


def may_be_excused(task: Task, gate: str) -> bool:
    """Whether a gate may fail because it fails on the base too. After an approval, only if the approver saw it so."""
    excused = (result.name for result in task.gates if result.outcome in ("skipped", "advisory"))
    return task.approval is None or gate in excused


def may_be_needless(task: Task) -> bool:
    """Whether somebody else may have mended the base while this fix went through its rounds."""
    return task.approval is None and task.round > 1


def wait(task: Task, commit: str, gates: Sequence[GateResult], redo: Work, merge_problem: str | None = None) -> Task:
    failed = [gate for gate in gates if gate.outcome == "failed"]
    names = tuple(gate.name for gate in failed)
    logs = [gate.log for gate in failed if gate.log]
    return escalate(
        task,
        "environment",
        f"{task.base_branch} is red: {listing(names)} fails at {commit[:12]}, without this change too.",
        *(f"  {gate.name}: {gate.detail}" for gate in failed),
        "If it passes in your own checkout, it fails only in the sandbox: `agent-flow doctor` tries it there."
        + (f" Its output is in {listing(logs)}." if logs else ""),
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
    return _check_on(task, task.red_base.commit)


def _check_on(task: Task, base: str) -> Task:
    return new_round(task.but(gates=()), to_take_in=task.to_take_in.but(catch_up=base), only_take_in=True)


def other_blocked_fix(task: Task, others: Iterable[Task]) -> Task | None:
    """If this is a fix that waits for the base, a younger one that does. Each may wait for the other's gate."""
    if not _is_blocked_fix(task):
        return None
    blocked = (other for other in others if other.id > task.id and _is_blocked_fix(other))
    return next((other for other in blocked if other.base_branch == task.base_branch), None)


def _is_blocked_fix(task: Task) -> bool:
    return task.red_base is not None and task.fixes_base and not task.pending


def unblock(task: Task, event: events.FixesBlocked) -> Task:
    """It gives up its approval. The next one is for a commit that shows the other gate as failing."""
    if task.red_base is None or not _is_blocked_fix(task):
        raise Stale(f"task {task.id} is no fix that waits for its base")
    return _check_on(task.but(verdict=None), task.red_base.commit)


def interrupted_a_merge(escalation: Escalation) -> bool:
    return any(isinstance(work, MergeStep) for work in escalation.redo)


def merge_again(task: Task, now: float) -> Task:
    """A person's approval still holds, unless `hold` has voided it. The merge policy needs a new veto window."""
    approval = task.approval
    if approval is None or approval.is_automatic:
        return approved_by_panel(task, now)
    return merge_queue.join(task, approval, now)
