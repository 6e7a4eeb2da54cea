"""Which tasks overlap, and which overlaps are a reason to wait."""

import pytest

from orchestrator.core import overlap
from orchestrator.domain import events
from orchestrator.domain.plans import Overlap, PlannerReport
from orchestrator.domain.task_text import read_task
from orchestrator.domain.tasks import Task
from tests.core.tasks import after, approvable, ended


def with_overlaps(tasks, others):
    return overlap.with_overlaps(tasks, map(overlap.TaskFiles.of, others))


def planned(number, *files, base="main", needs_approval=False):
    task = after(Task(id=number, spec=read_task("Do it"), base_branch=base), events.Started(with_planner=True))
    report = PlannerReport(status="planned", summary="Edit.", files=files)
    return ended(task, events.Planned, report=report, needs_approval=needs_approval)


@pytest.mark.parametrize("path", ["README.md", "docs/use.txt", "CHANGES", "NEWS.txt", "web/yarn.lock"])
def test_a_document_a_changelog_or_a_lock_file_is_shown_but_keeps_nobody_waiting(path):
    first, second = planned(1, path), planned(2, path)

    assert overlap.PlannedFiles([first]).in_the_way_of(second) is None
    assert with_overlaps([second], [first, second])[0].overlaps == (Overlap(task=1, files=(path,)),)


@pytest.mark.parametrize(("path", "spelled"), [("app.py", "./app.py"), ("src/history.py", "src//history.py")])
def test_a_source_file_is_in_the_way_however_it_is_spelled(path, spelled):
    found = overlap.PlannedFiles([planned(1, spelled, "README.md")]).in_the_way_of(planned(2, path, "README.md"))

    assert found == Overlap(task=1, files=(path,))


def test_only_a_task_that_is_at_work_on_the_same_base_is_in_the_way():
    waiting = after(planned(1, "app.py"), events.OverlapFound(overlap=Overlap(task=9, files=("app.py",))))
    others = [waiting, planned(2, "app.py", base="stable"), planned(3, "app.py", needs_approval=True)]

    assert overlap.PlannedFiles(others).in_the_way_of(planned(4, "app.py")) is None


def test_a_change_overlaps_with_a_plan_until_its_task_is_closed():
    changed, second = approvable(), planned(2, "a")

    assert with_overlaps([second], [changed])[0].overlaps == (Overlap(task=1, files=("a",)),)
    assert with_overlaps([second], [after(changed, events.Cancelled())])[0].overlaps == ()


def test_each_of_many_tasks_that_share_a_file_lists_only_a_few():
    tasks = [planned(number, "app.py") for number in range(1, 31)]

    assert {len(task.overlaps) for task in with_overlaps(tasks, tasks)} == {overlap.MAX_SHOWN}


def test_a_task_also_waits_for_a_younger_one_that_was_planned_first():
    older, younger = planned(1, "app.py"), planned(2, "app.py")

    assert overlap.PlannedFiles([older, younger]).in_the_way_of(older) == Overlap(task=2, files=("app.py",))
