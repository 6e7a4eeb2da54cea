"""The operator's actions on the tester's tests: reading them, and having them added to the change."""

from orchestrator.domain import events
from orchestrator.domain.evidence import IndependentVerdict
from orchestrator.domain.independent_tests import OUTPUT, IndependentTests
from orchestrator.domain.model import Model
from orchestrator.domain.tasks import Task
from orchestrator.project.independent_tests import read_tests
from orchestrator.project.project import Project


class ShownTests(Model):
    id: int
    independent: IndependentVerdict | None
    detail: str
    added: bool
    files: tuple[str, ...]
    left_out: tuple[str, ...]
    diff: str
    """From the base."""
    output: str
    """Of their latest run."""


def show(project: Project, task_id: int) -> ShownTests:
    task = project.store.task(task_id)
    tests = task.independent_tests or IndependentTests(problem="no tester has written tests for it")
    evidence, output = task.current_evidence, tests.artifact and project.artifacts.read(task.id, OUTPUT)
    return ShownTests(
        id=task.id,
        independent="discarded" if tests.is_discarded else evidence.independent if evidence else None,
        detail=(evidence and evidence.independent_detail) or tests.summary,
        added=tests.are_added,
        files=tests.files,
        left_out=tests.left_out,
        diff=read_tests(project.artifacts, task.id, tests).patch(),
        output=(output or b"").decode(errors="replace"),
    )


def add(project: Project, task_id: int) -> Task:
    unshared = project.host.has_unshared_commits(project.store.task(task_id))
    return project.advance(task_id, events.TestsAdded(actor=project.operator, has_unshared_commits=unshared))
