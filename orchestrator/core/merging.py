"""From an approval to a merge, or back."""

from orchestrator.core import red_base
from orchestrator.core.auto_merge import POLICY, needs_a_person
from orchestrator.core.rounds import repair
from orchestrator.core.transitions import add_steps, close, to_approval
from orchestrator.domain import events
from orchestrator.domain.errors import Refused
from orchestrator.domain.steps import Approval, MergeStep, Step
from orchestrator.domain.tasks import FailedRound, Task
from orchestrator.domain.text import listing, one_line


def approve(task: Task, event: events.Approved) -> Task:
    head = task.frozen.head
    if event.head != head:
        raise Refused(
            "stale_head",
            f"Task {task.id} is at {head[:12]}, not {event.head}. Read `agent-flow diff {task.id}` again.",
        )
    return merge(task.but(pending=()), event.actor)


def lapse(task: Task, event: events.VetoLapsed, step: Step) -> Task:
    return merge(task, POLICY) if event.still_automatic and not needs_a_person(task) else to_approval(task)


def hold(task: Task, event: events.Held) -> Task:
    task = task.but(held=True, approval=None)
    return to_approval(task) if task.phase == "veto" else task


def merge(task: Task, approver: str) -> Task:
    approval = Approval(by=approver, head=task.frozen.head)
    return add_steps(
        task.but(approval=approval, merge_problem=None, epoch=task.epoch + 1), [MergeStep(approval=approval)]
    )


def merged(task: Task, event: events.Merged, step: Step) -> Task:
    return close(task.but(merged=event.commit), "done")


def refused(task: Task, event: events.StepFailed, step: Step) -> Task:
    """Something outside the change is in the way. The task goes on waiting."""
    return to_approval(task).but(merge_problem=event.failure.message)


def bounced(task: Task, event: events.MergeBounced, step: Step) -> Task:
    """The change no longer fits the base, so it needs more work, a new review and a new approval."""
    if red_base.is_to_blame(event.gates):
        problem = f"{task.base_branch} is red. It goes on once that is mended."
        return red_base.wait(task.but(merge_problem=problem), event.onto, event.gates, step.work)
    moved = f"{task.base_branch} has moved"
    if event.conflicts:
        detail = f"{moved}, and the change conflicts with it in {listing(map(one_line, event.conflicts))}"
    else:
        failed = listing(gate.name for gate in event.gates if gate.outcome == "failed")
        detail = f"{moved}, and the merged result failed {failed}"
    task = task.but(catch_up=event.onto, gates=event.gates, verdict=None, merge_problem=f"{detail}.")
    # What passed on the old base proves nothing now.
    task = task.but(passed_trees=())
    return repair(task, FailedRound(round=task.round, cause="conflict", detail=detail))
