"""Making and removing standing rules."""

from contextlib import suppress

from orchestrator import clock
from orchestrator.domain import events
from orchestrator.domain.errors import Refused, SetupError
from orchestrator.domain.findings import PERMISSION_VIOLATION, Finding, suppression_of
from orchestrator.domain.suppressions import Suppression
from orchestrator.domain.tasks import Task
from orchestrator.domain.text import one_line
from orchestrator.project.project import Project
from orchestrator.review.match_suppressions import mark_suppressed
from orchestrator.views.documents import Json

MOST_RULES = 100
"""Every reviewer is told every rule."""


def dismiss_always(project: Project, task: Task, event: events.Dismissed) -> Task:
    """A finding that was dismissed earlier can be made a rule too, even once its task has ended."""
    finding = next((finding for finding in task.findings if finding.id == event.finding), None)
    if finding:
        _require_fit(project, task, finding)
    if finding is None or finding.state != "dismissed":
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


def _require_fit(project: Project, task: Task, finding: Finding) -> None:
    is_a_persons = any(item.finding == finding.id for item in task.feedback)
    if is_a_persons or any(report.defect == PERMISSION_VIOLATION for report in finding.reports):
        what = "a maintainer's feedback" if is_a_persons else "a permission violation"
        raise Refused("not_applicable", f"{finding.id} is {what}, which no rule may cover. Dismiss it for this task.")
    if len(project.store.suppressions.all()) >= MOST_RULES:
        raise Refused(
            "too_many_rules", f"There may be {MOST_RULES} standing rules. `agent-flow rules remove` ends one."
        )


def _apply(project: Project, task: Task, rule: Suppression) -> None:
    """To what reviewers had found before there was the rule."""
    from_people = {item.finding for item in task.feedback}
    for finding in task.findings:
        if (
            finding.is_open
            and finding.id not in from_people
            and (found := suppression_of(mark_suppressed(finding.reports, [rule])))
        ):
            event = events.Dismissed(actor=project.operator, finding=finding.id, message=found.words, rule=rule.id)
            with suppress(Refused):  # It has just been closed in some other way.
                project.advance(task.id, event)


def remove(project: Project, name: str) -> Suppression:
    """What it has dismissed stays so until a reviewer raises it again."""
    if rule := project.store.suppressions.remove("R" + name.strip().upper().removeprefix("R"), project.operator):
        return rule
    raise SetupError("no_such_rule", f"There is no rule {one_line(name, 40)!r}. `agent-flow rules list` has them.")


def rule_view(rule: Suppression) -> Json:
    about = rule.lead.model_dump(include={"file", "symbol", "defect", "severity", "issue"})
    return rule.model_dump(exclude={"reports"}) | about
