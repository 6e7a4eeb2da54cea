"""Follows the issues that a task depends on, and finds those that will not be done unless a person acts."""

from orchestrator.core.state_machine import accepts
from orchestrator.domain.errors import ForgeRefused
from orchestrator.domain.events import IssuesStalled, SourceChanged
from orchestrator.domain.forge import StalledIssue, WhyStalled
from orchestrator.domain.tasks import Task
from orchestrator.forge_sync import issues
from orchestrator.project.project import Project


def follow(project: Project, task: Task) -> Task:
    if not (task.waits_to_start and task.source.depends_on):
        return task
    if done := tuple(number for number in task.source.depends_on if issues.is_done_or_closing(project, number)):
        task = project.advance(task.id, SourceChanged(closed=done))
    reasons = {number: _why_stalled(project, task, number) for number in task.source.depends_on}
    event = IssuesStalled(issues=tuple(StalledIssue(number=n, why=why) for n, why in reasons.items() if why))
    return project.advance(task.id, event) if accepts(task, event) else task


def _why_stalled(project: Project, task: Task, number: int) -> WhyStalled | None:
    if other := _open_task_of(project, number):
        return "circle" if _waits_for(project, other, task) else None
    try:
        return "no_task" if project.forge().issue(number).is_open else "not_planned"
    except ForgeRefused as error:
        if error.status in (404, 410):  # It was deleted just now, which the next look will take for closed.
            return None
        raise


def _open_task_of(project: Project, number: int) -> Task | None:
    """A task that is done counts until its clean-up has closed the issue."""
    latest = issues.tasks_of(project, number)[-1:]
    return next((task for task in latest if not task.is_closed or (task.phase == "done" and task.pending)), None)


def _waits_for(project: Project, start: Task, goal: Task) -> bool:
    reached, seen = [start], {start.id}
    for task in reached:
        if task.waits_to_start:
            of_issues = filter(None, (_open_task_of(project, number) for number in task.source.depends_on))
            for earlier in (*of_issues, *map(project.store.task, task.after)):
                if earlier.id not in seen:
                    seen.add(earlier.id)
                    reached.append(earlier)
    return goal.id in seen
