"""Work by hand: from `take`, which stops the agents, to `handback`, which starts a round."""

from orchestrator.core import planning
from orchestrator.core.escalations import KIND_OF_FAILURE, describe_failure, escalate
from orchestrator.core.operator_answers import add_note, fresh_allowances
from orchestrator.core.transitions import enter, leave_queue, new_round
from orchestrator.domain import events, states
from orchestrator.domain.errors import Refused
from orchestrator.domain.rounds import Takeover, ToTakeIn
from orchestrator.domain.steps import HandOverStep, Step
from orchestrator.domain.tasks import Task


def take(task: Task, event: events.Taken) -> Task:
    if task.waits_for_others:
        advice = "Take one of its parts" if task.parts else f"`agent-flow schedule {task.id} --now` frees it"
        raise Refused("not_applicable", f"Task {task.id} waits for other tasks. {advice}.")
    if planning.is_unsettled(task):  # Nobody has accepted the plan, so no implementer may be told to follow it.
        task = task.but(plan=None)
    is_finished = task.phase not in ("queued", "planning", "implementing", "triage", "escalated")
    takeover = Takeover(by=event.actor, was_finished=is_finished)
    if earlier := task.takeover:  # No round has taken in what was last handed back, so the hand-over starts from it.
        takeover = takeover.but(work=earlier.work, back_in=earlier.back_in)
    task = leave_queue(task)
    return enter(task.but(verdict=None), states.TakenOver(takeover=takeover, catch_up=task.catch_up), HandOverStep())


def handed_over(task: Task, event: events.HandedOver, step: Step) -> Task:
    """The commit includes any newer base that had to be merged in, so there is nothing left to catch up with."""
    return enter(task, states.TakenOver(takeover=task.current_takeover.but(work=event.work, back_in=None)))


def failed(task: Task, event: events.StepFailed, step: Step) -> Task:
    return escalate(
        task, KIND_OF_FAILURE[event.failure.kind], describe_failure("Handing it over", event.failure), redo=[step.work]
    )


def hand_back(task: Task, event: events.HandedBack) -> Task:
    takeover = task.current_takeover
    if task.pending or takeover.work is None:
        raise Refused("not_applicable", f"Task {task.id} has no checkout yet. `agent-flow take {task.id}` makes it.")
    is_untouched = event.commit == takeover.work.commit
    needs_the_agent = event.to_agent or (is_untouched and not takeover.was_finished)
    work = takeover.work.but(commit=event.commit, given=takeover.work.commit)
    takeover = takeover.but(by=event.actor, work=work, back_in=task.round + 1)
    task = fresh_allowances(add_note(task, event.actor, event.message))
    task = task.but(owes_rework=task.owes_rework and needs_the_agent)  # Otherwise they have done it themselves.
    return new_round(task, to_take_in=ToTakeIn(takeover=takeover), only_take_in=not needs_the_agent)
