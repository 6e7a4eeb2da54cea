"""The building blocks of every transition. `enter` is the only way in which a task changes phase."""

from collections.abc import Iterable

from orchestrator.core import tester
from orchestrator.domain import states
from orchestrator.domain.approvals import Approval
from orchestrator.domain.escalations import EscalationKind
from orchestrator.domain.rounds import FailedRound, ToTakeIn
from orchestrator.domain.steps import CleanUpStep, GatesStep, ImplementStep, PublishStep, Step, TesterStep, Work
from orchestrator.domain.subjects import S
from orchestrator.domain.tasks import Task


class Stale(Exception):
    """An event that nobody waits for any more, such as the result of a step that was cancelled."""


def require_head(task: Task, head: str) -> None:
    if head != task.head:
        raise Stale(f"task {task.id} is no longer at {head}")


def enter(task: Task, state: states.State, *work: Work, not_before: float = 0.0) -> Task:
    """Replace the state, and replace the pending steps with `work`. Only the tester's goes on, in the phases it may."""
    going_on = [step for step in task.pending if isinstance(step.work, TesterStep) and state.phase in step.work.phases]
    task = add_steps(task.but(state=state, pending=()), work, not_before=not_before)
    return task.but(pending=(*task.pending, *going_on))


def with_tester(task: Task) -> Task:
    return add_steps(task, [TesterStep()]) if tester.is_due(task) else task


def add_steps(subject: S, work: Iterable[Work], *, tries: int = 0, not_before: float = 0.0) -> S:
    """Add steps to the current phase."""
    for item in work:
        number = subject.steps_issued + 1
        step = Step(key=f"{number:03}-r{subject.round}-{item.kind}", work=item, tries=tries, not_before=not_before)
        subject = subject.but(pending=(*subject.pending, step), steps_issued=number)
    return subject


def next_epoch(task: Task) -> Task:
    """Make the next step read the config afresh, and make answers to earlier questions stale."""
    return task.but(epoch=task.epoch + 1)


def answered(task: Task, *, has_message: bool = True) -> Task:
    """Any implementer that runs next starts from the newest base, and does run if there is a message for it.

    A rework that is still owed keeps its base. On another, nothing would show that the implementer had ignored it.
    """
    if not isinstance(task.state, states.Escalated):
        return task
    due = task.to_take_in
    due = due.but(follows_base=not task.owes_rework, finished_in=None if has_message else due.finished_in)
    return task.but(state=task.state.but(to_take_in=due))


def new_round(
    task: Task, *, to_take_in: ToTakeIn | None = None, merge_problem: str | None = None, only_take_in: bool = False
) -> Task:
    """Without `to_take_in`, the round takes in whatever the task was already due to."""
    state = states.Implementing(to_take_in=to_take_in or task.to_take_in, merge_problem=merge_problem)
    work = ImplementStep(only_take_in=only_take_in and not task.owes_rework)
    return with_tester(enter(next_epoch(task.but(round=task.round + 1)), state, work))


def take_in_commits(task: Task, merge_problem: str | None = None) -> Task:
    """Other people's commits get a round of their own, which needs no implementer and counts against neither limit."""
    return new_round(task.but(verdict=None, rejected_trees=()), merge_problem=merge_problem, only_take_in=True)


def run_gates(task: Task) -> Task:
    state = states.Checking(head=task.current_change.head)
    return with_tester(enter(task.but(owes_rework=False), state, GatesStep()))


def record_failed_round(task: Task, failed_round: FailedRound) -> Task:
    """Add the round to the history, and remember its tree as rejected."""
    task = task.but(failed_rounds=(*task.failed_rounds, failed_round))
    return task.but(rejected_trees=(*task.rejected_trees, task.change.tree)) if task.change else task


def checked_commit(task: Task, override: EscalationKind | None = None) -> states.CheckedCommit:
    """The task's head, with this override or else with the one that it already has."""
    assert task.passed_gates, f"the head of task {task.id} has not passed its gates"
    return states.CheckedCommit(
        head=task.current_change.head, tree=task.current_change.tree, override=override or task.override
    )


def leave_queue(task: Task) -> Task:
    """Give up its place in the merge queue, if it has one."""
    return task.but(queue_place=None)


def wait_for_approval(task: Task, merge_problem: str | None = None) -> Task:
    return enter(task, states.WaitingForApproval(commit=checked_commit(task), merge_problem=merge_problem))


def submit(task: Task, override: EscalationKind | None = None) -> Task:
    """Put the head up for a person's approval. On a forge, it is first pushed and goes through CI."""
    commit, task = checked_commit(task, override), task.but(owes_rework=False)
    if task.on_forge:
        return enter(task, states.Publishing(commit=commit), PublishStep())
    return enter(task, states.WaitingForApproval(commit=commit))


def finish(
    task: Task, *, approval: Approval | None = None, merged: str | None = None, found_in: str | None = None
) -> Task:
    state = states.Done(
        approval=approval,
        merged=merged,
        found_in=found_in,
        to_take_in=task.to_take_in,
        override=task.override,
        merge_problem=task.merge_problem,
    )
    return enter(leave_queue(task), state, CleanUpStep())


def cancel(task: Task) -> Task:
    state = states.CancelledTask(to_take_in=task.to_take_in, override=task.override, merge_problem=task.merge_problem)
    return enter(leave_queue(task), state, CleanUpStep())
