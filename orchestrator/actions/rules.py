"""Making and removing standing rules."""

from contextlib import suppress

from orchestrator import clock
from orchestrator.core.guards import check_rule
from orchestrator.domain import events
from orchestrator.domain.errors import Refused, SetupError
from orchestrator.domain.findings import suppression_of
from orchestrator.domain.suppressions import Suppression
from orchestrator.domain.tasks import Task
from orchestrator.domain.text import one_line
from orchestrator.project.project import Project
from orchestrator.review.match_suppressions import mark_suppressed
from orchestrator.views.documents import Json


def dismiss_always(project: Project, task: Task, event: events.Dismissed) -> Task:
    """A finding that was dismissed earlier can be made a rule too, even once its task has ended."""
    event = event.but(always=True, rule_count=len(project.store.suppressions.all()))
    if any(finding.id == event.finding and finding.state == "dismissed" for finding in task.findings):
        check_rule(task, event)  # The task does not change, so there is no event for `decide` to check.
    else:
        task = project.advance(task.id, event)
    [dismissed] = (finding for finding in task.findings if finding.id == event.finding)
    draft = Suppression(
        id="",
        by=event.actor,
        reason=event.message,
        at=clock.now(),
        task=task.id,
        finding=dismissed.id,
        reports=mark_suppressed(dismissed.reports, ()),
    )
    rule = project.store.suppressions.make(draft)
    for number in project.store.open_versions():
        _apply(project.acting_as(event.actor), project.store.task(number), rule)
    return project.store.task(task.id)


def _apply(project: Project, task: Task, rule: Suppression) -> None:
    """Dismiss the open findings that a new rule covers."""
    for finding in task.findings:
        if finding.is_open and (found := suppression_of(mark_suppressed(finding.reports, [rule]))):
            event = events.Dismissed(actor=project.operator, finding=finding.id, message=found.words, rule=rule.id)
            with suppress(Refused):  # It is a maintainer's feedback, or has just been closed.
                project.advance(task.id, event)


def remove(project: Project, name: str) -> Suppression:
    """Remove a rule. The findings that it dismissed stay dismissed, until a reviewer raises them again."""
    if rule := project.store.suppressions.remove("R" + name.strip().upper().removeprefix("R"), project.operator):
        return rule
    raise SetupError("no_such_rule", f"There is no rule {one_line(name, 40)!r}. `agent-flow rules list` has them.")


def rule_json(rule: Suppression) -> Json:
    about = rule.lead.model_dump(include={"file", "symbol", "defect", "severity", "issue"})
    return rule.model_dump(exclude={"reports"}) | about
