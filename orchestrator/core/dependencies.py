"""What tasks owe each other: a task waits for those that it comes after, and one that was split for its parts."""

from collections.abc import Iterator, Mapping, Sequence

from orchestrator.core import overlap
from orchestrator.core.escalations import escalate
from orchestrator.core.transitions import Stale, enter, next_epoch
from orchestrator.domain import events, states
from orchestrator.domain.errors import Refused
from orchestrator.domain.escalations import Escalation
from orchestrator.domain.forge import WhyStalled
from orchestrator.domain.tasks import Task
from orchestrator.domain.text import listing
from orchestrator.domain.waiting import Delay, Status

_STALLED: dict[WhyStalled, str] = {
    "no_task": "is open, and no task is working on it. Label it, close it, or queue it with `agent-flow add --issue`",
    "not_planned": "was closed as not planned, or as a duplicate",
    "circle": "waits for this task in turn",
}


def delay(task: Task, statuses: Mapping[int, Status]) -> Delay | None:
    """Why the task may not start yet, given the statuses of those that it comes after."""
    if task.source.depends_on:
        issues = listing(f"#{number}" for number in task.source.depends_on)
        return Delay(waiting_for="dependency", reason=f"it depends on {issues}, still open")
    if cancelled := cancelled_among(statuses):
        remedy = f"`agent-flow show {task.part_of or task.id}` has your options"
        return Delay(waiting_for="dependency", reason=f"it comes after task {_names(cancelled)}, cancelled; {remedy}")
    unfinished = [number for number, status in statuses.items() if status != "done"]
    return Delay(waiting_for="dependency", reason=f"it comes after task {_names(unfinished)}") if unfinished else None


def cancelled_among(statuses: Mapping[int, Status]) -> tuple[int, ...]:
    return tuple(number for number, status in statuses.items() if status == "cancelled")


def to_ask_about(cancelled: Sequence[int], whole: Task | None) -> tuple[int, ...]:
    """A part leaves the question to the task that it was split from, if that has it too. One answer settles both."""
    asked_by_whole = whole.after if whole and not whole.is_closed else ()
    return tuple(number for number in cancelled if number not in asked_by_whole)


def ask(task: Task, event: events.DependencyCancelled) -> Task:
    """A cancelled task will never be done, so only a person can end the wait for it."""
    asked = task.escalation.cancelled if task.escalation else ()
    cancelled = tuple(number for number in task.after if number in (*asked, *event.tasks))
    if not task.waits_to_start or cancelled == asked:
        raise Stale(f"task {task.id} has nothing new to ask about the tasks that it comes after")
    task = next_epoch(task)  # An answer to the earlier question would let go of more than its author saw.
    if task.parts and set(task.awaited_parts) <= set(cancelled):
        problem = f"Its parts were all cancelled ({_names(task.parts)}), so none of its work is done."
        return escalate(task, "dependency_cancelled", problem, cancelled=cancelled, options=("retry", "cancel"))
    lines = [
        f"Task {number}, {'one of its parts' if number in task.parts else 'which it comes after'}, was cancelled."
        for number in cancelled
    ]
    advice = f"`agent-flow schedule {task.id} --now` goes on regardless, and `--after ID` waits for another instead."
    return escalate(task, "dependency_cancelled", *lines, advice, cancelled=cancelled, options=("accept", "cancel"))


def ask_about_issues(task: Task, event: events.IssuesStalled) -> Task:
    """The question is taken back once none of the issues is stalled. One about a cancelled task comes first."""
    stalled = tuple(issue for issue in event.issues if issue.number in task.source.depends_on)
    asked = task.escalation.stalled if task.escalation else ()
    if not (task.phase == "queued" or asked) or stalled == asked:
        raise Stale(f"task {task.id} has nothing new to ask about the issues that it depends on")
    task = next_epoch(task)
    if not stalled:
        return requeue(task)
    lines = [f"It depends on #{issue.number}, which {_STALLED[issue.why]}." for issue in stalled]
    return escalate(task, "dependency_stalled", *lines, stalled=stalled, options=("accept", "cancel"))


def go_on_without(task: Task, asked: Escalation) -> Task:
    stalled = {issue.number for issue in asked.stalled}
    source = task.source.but(depends_on=tuple(number for number in task.source.depends_on if number not in stalled))
    return requeue(task.but(source=source, after=tuple(n for n in task.after if n not in asked.cancelled)))


def requeue(task: Task) -> Task:
    """A split task with no part left has had none of its work done, so it starts afresh."""
    if task.parts and not task.awaited_parts:
        task = task.but(parts=(), plan=None)
    return enter(task, states.Queued())


def schedule(task: Task, event: events.Scheduled) -> Task:
    task = task.but(priority=event.priority)
    if event.now:
        task = task.but(source=task.source.but(depends_on=()), starts_anyway=True)
        if task.waits_for_overlap:
            return overlap.go_on(task, event)
        if task.escalation and task.escalation.stalled:
            task = requeue(task)
    if event.after == task.after:
        return task
    if not task.waits_to_start:
        raise Refused("not_applicable", f"Task {task.id} has started, so what it comes after can no longer change.")
    return requeue(task.but(after=event.after))


def reschedules_parts(before: Task, after: Task) -> bool:
    return bool(before.parts) and (before.after, before.priority) != (after.after, after.priority)


def schedule_parts(
    before: Task, after: Task, parts: Sequence[Task], actor: str
) -> Iterator[tuple[int, events.Scheduled]]:
    """The parts do a split task's work, so a change to its priority or to what it comes after is theirs too."""
    dropped, added = set(before.after) - set(after.after), set(after.after) - {*before.after, *before.parts}
    for part in parts:
        if part.is_closed or (part.phase == "merging" and not added):
            continue
        if added and not part.waits_to_start:
            raise Refused(
                "not_applicable",
                f"Task {part.id}, a part of task {after.id}, has started, so it can no longer be made to wait. "
                "Schedule any other parts one by one.",
            )
        priority = part.priority if before.priority == after.priority else after.priority
        earlier = tuple(sorted((set(part.after) - dropped) | added)) if part.waits_to_start else part.after
        if (priority, earlier) != (part.priority, part.after):
            yield part.id, events.Scheduled(actor=actor, priority=priority, after=earlier)


def _names(numbers: Sequence[int]) -> str:
    return listing(map(str, numbers))
