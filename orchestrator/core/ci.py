"""What follows from the forge's CI, and from its own merge queue."""

from orchestrator.core import merge_queue, merging
from orchestrator.core.auto_merge import seek_approval
from orchestrator.core.escalations import escalate
from orchestrator.core.rounds import current_panel, repair
from orchestrator.core.transitions import leave_queue, next_epoch, require_head, wait_for_approval
from orchestrator.domain import events
from orchestrator.domain.changes import GateResult
from orchestrator.domain.escalations import Option
from orchestrator.domain.rounds import FailedRound, ToTakeIn
from orchestrator.domain.steps import PublishStep
from orchestrator.domain.tasks import Task
from orchestrator.domain.text import listing
from orchestrator.review.verdict import verdict


def ended(task: Task, event: events.CiEnded) -> Task:
    require_head(task, event.head)
    has_ci = task.pull_request.has_ci or event.has_checks
    task = task.but(pull=task.pull_request.but(has_ci=has_ci, waivable=event.waivable, excused=event.excused))
    if event.failed:
        return _repair(task, event.failed, "CI failed")
    if event.overdue:
        options: tuple[Option, ...] = ("retry", "accept", "cancel") if event.waivable else ()
        return escalate(task, "step_timeout", event.overdue, redo=[PublishStep()], options=options)
    if task.approval:
        return merge_queue.join(next_epoch(task), task.approval, event.at)
    return seek_approval(task, event.at)


def held_up(task: Task, event: events.CiHeldUp) -> Task:
    require_head(task, event.head)
    return task.but(state=task.state.but(merge_problem=event.reason))


def needs_base(task: Task, event: events.CiNeedsBase) -> Task:
    require_head(task, event.head)
    task = merging.remember_approval(task)
    if event.conflicts:
        return merging.repair_conflict(task, event.onto, event.conflicts, with_sibling=task.queue_place is not None)
    if not event.is_mended:  # Counted, since the base can bring such a conflict about again and again.
        if task.repairs + 1 >= task.rules.repairs:
            failed_round = FailedRound(round=task.round, cause="conflict", detail=event.reason)
            return repair(task, failed_round, ToTakeIn(catch_up=event.onto))
        task = task.but(repairs=task.repairs + 1)
    return merging.take_in_base(task, event.onto, event.reason)


def waive(task: Task) -> Task:
    """For `accept`: the optional checks that stopped this head count no longer, nor does their failure."""
    pull = task.pull
    if pull is None or pull.head != task.head:
        return task
    task = task.but(
        pull=pull.but(waived=(*pull.waived, *pull.waivable), waivable=()),
        gates=tuple(gate for gate in task.gates if gate.outcome != "failed"),
    )
    is_reviewed = task.panel is not None and task.panel.head == task.head
    return task.but(verdict=task.verdict or verdict(current_panel(task), task.findings)) if is_reviewed else task


def left_forge_queue(task: Task, event: events.LeftForgeQueue) -> Task:
    """Unless we took it out ourselves, the forge has given it up, and the approval is spent."""
    was_wanted = task.is_in_forge_queue
    task = task.but(pull=task.pull_request.but(queued=None))
    if event.keeps_approval and was_wanted and task.approval and not task.merge_has_begun:
        return merge_queue.join(next_epoch(task), task.approval, event.at)
    if not (was_wanted and task.phase == "ci"):
        return task
    if event.failed:
        to_take_in = ToTakeIn(catch_up=event.onto)
        return _repair(merging.remember_approval(task), event.failed, "CI failed in the merge queue", to_take_in)
    if event.onto and event.conflicts:
        return merging.repair_conflict(merging.remember_approval(task), event.onto, event.conflicts, with_sibling=True)
    return wait_for_approval(leave_queue(task), f"It was removed from the forge's merge queue: {event.reason}.")


def _repair(task: Task, failed: tuple[GateResult, ...], what: str, to_take_in: ToTakeIn | None = None) -> Task:
    detail = f"{what}: {listing(gate.name for gate in failed)}"
    task = task.but(gates=(*task.gates, *failed), verdict=None)
    return repair(task, FailedRound(round=task.round, cause="ci", detail=detail), to_take_in)
