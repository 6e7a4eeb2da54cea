"""Planning, before the first round. Also `edit`, which makes a task plan again or start a new round."""

from orchestrator.core import dependencies, evidence, tester
from orchestrator.core.escalations import escalate
from orchestrator.core.transitions import Stale, answered, enter, finish, leave_queue, new_round, next_epoch
from orchestrator.domain import events, states
from orchestrator.domain.errors import Refused
from orchestrator.domain.plans import PlannerReport
from orchestrator.domain.rounds import FailedRound
from orchestrator.domain.specs import Criterion, TaskSpec
from orchestrator.domain.steps import ImplementStep, PlanStep, Step
from orchestrator.domain.tasks import Task
from orchestrator.domain.text import listing, one_line
from orchestrator.review import ledger


def start(task: Task, event: events.Started) -> Task:
    if event.after not in (None, task.after):
        raise Stale(f"task {task.id} has been scheduled anew")
    if task.awaited_parts:
        return finish(task)
    rules = task.rules.but(evidence=task.rules.evidence.but(has_tester=event.with_tester))
    task = dependencies.requeue(task.but(rules=rules))
    is_planned_already = task.part_of is not None or task.role == "gardener"
    if event.with_planner and not is_planned_already:
        return enter(task, states.Planning(), PlanStep())
    return new_round(task)


def planned(task: Task, event: events.Planned, step: Step) -> Task:
    report = event.report
    task = task.but(plan=report, plan_problem=event.problem)
    if report is None:
        return new_round(task)
    said = one_line(report.summary, 1000)
    if report.status == "needs_human":
        question = report.question or report.summary
        return escalate(task, "needs_human", "The planner asks:", question=question, redo=[PlanStep()])
    if report.status == "already_done":
        seen = (
            f"  {one_line(s.file)}{f':{s.line}' * bool(s.line)}: {one_line(s.shows, 300)}"
            for s in report.evidence or ()
        )
        return escalate(task, "already_done", f"The planner finds this done already: {said}", *seen)
    if report.status == "split":
        return escalate(task, "split", f"The planner would split this: {said}", *_parts(report), redo=[PlanStep()])
    task = task.but(spec=_planned_spec(task, report))
    if event.needs_approval:
        return escalate(task, "plan_approval", f"The plan: {said}", *_details(task, report), redo=[PlanStep()])
    return implement_plan(task)


def _parts(report: PlannerReport) -> list[str]:
    lines = []
    for number, part in enumerate(report.parts or (), 1):
        after = f" (after {listing(map(str, part.after))})" if part.after else ""
        lines.append(f"  {number}. {one_line(part.title)}{after}: {one_line(part.text, 600)}")
        lines += (f"     - {one_line(text, 300)}" for text in part.criteria)
    return lines


def _details(task: Task, report: PlannerReport) -> list[str]:
    return [
        *(f"  {number}. {one_line(text, 300)}" for number, text in enumerate(report.steps or (), 1)),
        f"  Files: {listing(map(one_line, report.files or ()), 30)}",
        *(f"  {criterion.id}: {one_line(criterion.text, 300)}" for criterion in task.spec.criteria),
    ]


def _planned_spec(task: Task, report: PlannerReport) -> TaskSpec:
    """With the planner's criteria, unless the author wrote some. Those that a person marked as manual are kept."""
    # Every command loads the rules, and this parser has many patterns to compile.
    from orchestrator.domain.task_text import written_criteria

    if not report.criteria or written_criteria(task.spec.text):
        return task.spec
    manual = [criterion for criterion in task.spec.criteria if criterion.manual]
    texts = (one_line(text, 1000) for text in report.criteria)
    wanted = [*manual, *(Criterion(id="", text=text) for text in texts if all(c.text != text for c in manual))]
    criteria = tuple(criterion.but(id=f"C{number}") for number, criterion in enumerate(wanted, 1))
    return task.spec.but(criteria=criteria, unread_section=None)


def is_unsettled(task: Task) -> bool:
    """Whether the planner is at work, or has stopped with a plan, a split, a question or a failure."""
    redo = task.escalation.redo if task.escalation else ()
    return task.phase == "planning" or PlanStep() in redo


def plan_again(task: Task) -> Task:
    return enter(next_epoch(task), states.Planning(), PlanStep())


def implement_plan(task: Task) -> Task:
    return new_round(task.marked_as_fix() if task.plan and task.plan.fixes_base else task)


def split(task: Task, parts: tuple[int, ...]) -> Task:
    """The task waits for its parts, so that the tasks which come after it wait for them too."""
    return enter(task.but(parts=parts, after=(*task.after, *parts)), states.Queued())


def edit(task: Task, event: events.Edited) -> Task:
    old, new = task.spec, event.spec
    if new == old:
        raise Refused("not_applicable", f"That is what task {task.id} says already.")
    if task.parts:
        raise Refused("not_applicable", f"Task {task.id} was split. Edit its parts: {listing(map(str, task.parts))}.")
    is_the_same_work = old.text == new.text
    task = tester.after_edit(task.but(spec=new, plan=task.plan if is_the_same_work else None), old)
    task = evidence.after_edit(task, old)
    redo = task.escalation.redo if task.escalation else ()
    is_unfinished = task.phase == "implementing" or any(isinstance(work, ImplementStep) for work in redo)
    has_something_to_judge = task.change is not None and not is_unfinished
    if task.waits_to_start or task.phase == "taken" or (is_the_same_work and not has_something_to_judge):
        return task.but(panel=None, verdict=None)
    if task.round == 0 or task.waits_for_overlap or is_unsettled(task):
        return plan_again(task)
    still_rejected = task.rejected_trees if is_the_same_work and task.owes_rework else ()
    # Dropping the panel makes the next review a full one, against the new criteria.
    task = task.but(verdict=None, panel=None, rejections=0, repairs=0, rejected_trees=still_rejected)
    failed_round = FailedRound(round=task.round, cause="edit", detail="the task was edited; read it again")
    task = task.but(
        findings=ledger.reset_open_findings(task.findings), failed_rounds=(*task.failed_rounds, failed_round)
    )
    return new_round(leave_queue(answered(task)), only_take_in=is_the_same_work)
