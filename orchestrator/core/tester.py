"""When the tester is asked for tests, and what becomes of them. Its step runs beside the round's own."""

from orchestrator.domain.independent_tests import IndependentTests
from orchestrator.domain.specs import TaskSpec
from orchestrator.domain.steps import TesterStep
from orchestrator.domain.subjects import Subject
from orchestrator.domain.tasks import Task


def is_at_work(task: Task) -> bool:
    return any(isinstance(step.work, TesterStep) for step in task.pending)


def is_due(task: Task) -> bool:
    """It is paid once. It is asked again only if a budget stopped it, or a red base that the task has since left."""
    if not task.rules.evidence.has_tester or task.role != "implementer" or is_at_work(task):
        return False
    if (tests := task.independent_tests) is None or tests.lacked_budget:
        return True
    return task.change is not None and tests.red_base not in (None, task.change.base)


def after_edit(task: Task, old: TaskSpec) -> Task:
    """A new text or a new criterion needs new tests. Leaving a criterion to a person does not."""
    new, known = task.spec, {criterion.text for criterion in old.judged}
    if new.text == old.text and all(criterion.text in known for criterion in new.judged):
        return task
    others = tuple(step for step in task.pending if not isinstance(step.work, TesterStep))
    return task.but(independent_tests=None, evidence=None, pending=others)


def usable_tests(subject: Subject) -> IndependentTests | None:
    tests = subject.independent_tests if isinstance(subject, Task) else None
    return tests if tests and tests.are_usable else None


def why_not_to_add(task: Task) -> str | None:
    tests = task.independent_tests
    if tests is None or not tests.are_usable:
        return tests.summary if tests else "no tester has written any"
    if tests.are_added:
        return "they have been added already"
    if task.escalation and (task.escalation.redo or not task.passed_gates):
        return "its escalation must be answered first"
    return None
