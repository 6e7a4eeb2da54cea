"""From an approval to a merge, or back."""

from orchestrator.core import merge_queue, red_base
from orchestrator.core.auto_merge import needs_a_person
from orchestrator.core.escalations import escalate
from orchestrator.core.guards import objection_to, unwaived
from orchestrator.core.rounds import repair
from orchestrator.core.transitions import (
    Stale,
    enter,
    finish,
    leave_queue,
    new_round,
    next_epoch,
    record_failed_round,
    wait_for_approval,
)
from orchestrator.domain import events, states
from orchestrator.domain.approvals import Approval, Approver, MergePolicy, Operator
from orchestrator.domain.changes import GateResult
from orchestrator.domain.commit_messages import CommitMessage
from orchestrator.domain.errors import Refused
from orchestrator.domain.landing import ApprovedChange, Landing, QueuePlace
from orchestrator.domain.rounds import FailedRound, ToTakeIn
from orchestrator.domain.steps import Step
from orchestrator.domain.tasks import Task
from orchestrator.domain.text import listing, one_line

FREE_REPAIRS = 10
"""How many conflicts with other tasks use no allowance. With no limit, tasks that pass it could go on causing them."""


def approve(task: Task, event: events.Approved) -> Task:
    head = task.current_change.head
    if event.head != head:
        raise Refused(
            "stale_head",
            f"Task {task.id} is at {head[:12]}, not {event.head}. Read `agent-flow diff {task.id}` again.",
        )
    old = task.commit_message or CommitMessage(text="")
    if event.message and event.message != old.text:
        task = task.but(commit_message=CommitMessage(text=event.message, by=event.actor, on_branch=old.on_branch))
    return start_merge(task, event.maintainer or Operator(name=event.actor), event.at)


def veto_lapsed(task: Task, event: events.VetoLapsed, step: Step) -> Task:
    if event.requires_evidence:
        task = task.but(rules=task.rules.but(evidence=task.rules.evidence.but(required=True)))
    if event.still_automatic and not needs_a_person(task):
        return start_merge(task, MergePolicy(), event.at)
    return wait_for_approval(task)


def hold(task: Task, event: events.Held) -> Task:
    """From now on it needs a person's approval. One that was given, and has not led to a merge yet, is void."""
    task = leave_queue(task.but(held=True, held_by=event.actor))
    match task.state:
        case states.VetoWindow() | states.Merging():
            return wait_for_approval(task)
        case _ if task.obstacle or task.is_in_forge_queue:
            return wait_for_approval(task)
        case states.WaitingForCi() as state if task.approval:
            return task.but(state=state.but(approval=None, merge_problem=None))
        case states.Escalated() as state:
            return task.but(state=state.but(approval=None))
    return task


def start_merge(task: Task, approver: Approver, now: float) -> Task:
    approval = Approval(approver=approver, head=task.current_change.head, at=now)
    return merge_queue.join(next_epoch(task), approval, now)


def began(task: Task, event: events.MergeBegan) -> Task:
    _require_step(task, event.step)
    if objection := objection_to(task, event.landing):
        raise Refused("merge_refused", f"The merged result {objection}.")
    return task.but(state=task.state.but(has_begun=True, conflicts=()), landing=event.landing)


def aborted(task: Task, event: events.MergeAborted) -> Task:
    _require_step(task, event.step)
    return task.but(state=task.state.but(has_begun=False), queue_place=task.queue_place or QueuePlace(since=0.0))


def _require_step(task: Task, key: str) -> None:
    if all(step.key != key for step in task.pending):
        raise Stale(f"task {task.id} is not waiting for step {key}")


def merged(task: Task, event: events.Merged, step: Step) -> Task:
    task = task if event.commit and task.merge_has_begun else task.but(landing=None)
    return finish(task, approval=task.approval, merged=event.commit, found_in=event.found_in)


def refused(task: Task, event: events.StepFailed, step: Step) -> Task:
    """Something other than the change is in the way, so the same commit waits for a new approval."""
    return wait_for_approval(leave_queue(task), event.failure.message)


def bounced(task: Task, event: events.MergeBounced, step: Step) -> Task:
    """The change does not fit the base or its rules as they are now."""
    task = remember_approval(task.but(landing=event.landing))
    if event.landing:
        return _failed_check(task, event.landing, step)
    if not event.conflicts:
        return take_in_base(task, event.onto, f"{task.base_branch} has been rewritten.")
    if not event.is_first:
        return enter(task, task.state.but(conflicts=event.conflicts, has_begun=False), step.work)
    return repair_conflict(task, event.onto, event.conflicts, with_sibling=event.with_sibling)


def remember_approval(task: Task) -> Task:
    """So that a person who has approved need read only what the next round changes."""
    if task.approval is None or task.approval.is_automatic:
        return task
    return task.but(approved_before=ApprovedChange(base=task.current_change.base, head=task.current_change.head))


def take_in_base(task: Task, onto: str, why: str) -> Task:
    """A round with no implementer."""
    return new_round(_unchecked(task, ()), to_take_in=ToTakeIn(catch_up=onto), merge_problem=why, only_take_in=True)


def repair_conflict(task: Task, onto: str, paths: tuple[str, ...], *, with_sibling: bool) -> Task:
    detail = f"{task.base_branch} has moved, and the change conflicts with it in {listing(map(one_line, paths))}"
    task, to_take_in = _unchecked(task, ()), ToTakeIn(catch_up=onto)
    failed_round, place = FailedRound(round=task.round, cause="conflict", detail=detail), task.queue_place
    if with_sibling and place and place.free_repairs < FREE_REPAIRS:
        task = record_failed_round(task, failed_round).but(queue_place=place.but(free_repairs=place.free_repairs + 1))
        return new_round(task, to_take_in=to_take_in, merge_problem=f"{detail}.")
    return repair(task, failed_round, to_take_in, merge_problem=f"{detail}.")


def _failed_check(task: Task, landing: Landing, step: Step) -> Task:
    onto, branch = landing.change.base, task.base_branch
    has_moved = onto != task.current_change.base
    to_take_in = ToTakeIn(catch_up=onto if has_moved else None)
    what = f"{branch} has moved, and the merged result" if has_moved else f"By {branch}'s present rules, the change"
    detail = f"{what} {objection_to(task, landing)}"
    if unwaived(task, landing.change):
        return escalate(
            task.but(verdict=None), "protected_path", f"{detail}.", to_take_in=to_take_in, merge_problem=f"{detail}."
        )
    if red_base.is_to_blame(landing.gates):
        problem = f"{branch} is red. It goes on once that is mended."
        return red_base.wait(task, onto, landing.gates, step.work, merge_problem=problem)
    if any(gate.outcome == "failed" for gate in landing.gates):
        failed_round = FailedRound(round=task.round, cause="conflict" if has_moved else "gates", detail=detail)
        return repair(_unchecked(task, landing.gates), failed_round, to_take_in, merge_problem=f"{detail}.")
    return wait_for_approval(leave_queue(task), f"{detail}.")


def _unchecked(task: Task, gates: tuple[GateResult, ...]) -> Task:
    """What passed on the old base, or under the old rules, proves nothing now."""
    return task.but(gates=gates, verdict=None, passed_trees=())
