"""From an approval to a merge, or back."""

from orchestrator.core import red_base
from orchestrator.core.auto_merge import needs_a_person
from orchestrator.core.rounds import repair
from orchestrator.core.transitions import checked_commit, enter, finish, next_epoch, wait_for_approval
from orchestrator.domain import events, states
from orchestrator.domain.approvals import Approval, Approver, MergePolicy, Operator
from orchestrator.domain.errors import Refused
from orchestrator.domain.rounds import FailedRound, ToTakeIn
from orchestrator.domain.steps import MergeStep, Step
from orchestrator.domain.tasks import Task
from orchestrator.domain.text import listing, one_line


def approve(task: Task, event: events.Approved) -> Task:
    head = task.current_change.head
    if event.head != head:
        raise Refused(
            "stale_head",
            f"Task {task.id} is at {head[:12]}, not {event.head}. Read `agent-flow diff {task.id}` again.",
        )
    return start_merge(task, event.maintainer or Operator(name=event.actor))


def veto_lapsed(task: Task, event: events.VetoLapsed, step: Step) -> Task:
    if event.still_automatic and not needs_a_person(task):
        return start_merge(task, MergePolicy())
    return wait_for_approval(task)


def hold(task: Task, event: events.Held) -> Task:
    """From now on it needs a person's approval. One that was given, and is waiting for CI or the base, is void."""
    task = task.but(held=True)
    match task.state:
        case states.VetoWindow():
            return wait_for_approval(task)
        case states.WaitingForCi() | states.Escalated() as state:
            return task.but(state=state.but(approval=None))
    return task


def start_merge(task: Task, approver: Approver) -> Task:
    commit = checked_commit(task)
    approval = Approval(approver=approver, head=commit.head)
    return enter(next_epoch(task), states.Merging(commit=commit, approval=approval), MergeStep(approval=approval))


def merged(task: Task, event: events.Merged, step: Step) -> Task:
    return finish(task, approval=task.approval, merged=event.commit, found_in=event.found_in)


def refused(task: Task, event: events.StepFailed, step: Step) -> Task:
    """Something other than the change is in the way, so the same commit waits for a new approval."""
    return wait_for_approval(task, event.failure.message)


def bounced(task: Task, event: events.MergeBounced, step: Step) -> Task:
    """The change no longer fits the base, so it needs more work, a new review and a new approval."""
    if red_base.is_to_blame(event.gates):
        problem = f"{task.base_branch} is red. It goes on once that is mended."
        return red_base.wait(task, event.onto, event.gates, step.work, merge_problem=problem)
    moved = f"{task.base_branch} has moved"
    if event.conflicts:
        detail = f"{moved}, and the change conflicts with it in {listing(map(one_line, event.conflicts))}"
    else:
        failed = listing(gate.name for gate in event.gates if gate.outcome == "failed")
        detail = f"{moved}, and the merged result failed {failed}"
    # What passed on the old base proves nothing now.
    task = task.but(gates=event.gates, verdict=None, passed_trees=())
    failed_round = FailedRound(round=task.round, cause="conflict", detail=detail)
    return repair(task, failed_round, ToTakeIn(catch_up=event.onto), merge_problem=f"{detail}.")
