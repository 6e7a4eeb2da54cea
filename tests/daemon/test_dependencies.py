"""Whatever an operator does to tasks that wait for each other, none is left waiting outside the inbox."""

import random
from contextlib import suppress

import pytest

from orchestrator.actions import queue, tasks
from orchestrator.bootstrap import open_project
from orchestrator.domain import events
from orchestrator.domain.errors import Refused
from orchestrator.domain.plans import Part, PlannerReport
from tests.support.marks import cases

_PART = Part(title="A part", text="Add a file.", criteria=("It is there",))
SPLIT = PlannerReport(status="split", summary="Too large.", parts=(_PART, _PART.but(after=(1,)), _PART))


def end_step(project, task, event_type, **fields):
    [step] = task.pending
    attempt = project.store.claim(task.id, step.key)
    return project.store.advance(task.id, event_type(step=step.key, **fields), attempt=attempt)


def act(project, chance):
    """One command, or one move of the scheduler. A merge by hand stands for all of a task's rounds."""
    everything = project.store.tasks()
    some = [task.id for task in chance.sample(everything, min(len(everything), chance.randint(0, 2)))]
    still_open = [task for task in everything if not task.is_closed]
    if len(still_open) < 4:
        queue.add(project, "Add a file", after=some)
        return
    task, move = chance.choice(still_open), chance.choice(["cancel", "schedule", "answer", "answer", "run", "run"])
    if move == "cancel":
        tasks.cancel(project, task.id)
    elif move == "schedule":
        queue.schedule(project, task.id, None, some)
    elif task.escalation:
        tasks.resolve(project, task.id, chance.choice(task.escalation.options))
    elif task.phase == "implementing":
        project.advance(task.id, events.PullEnded(head="head", merged="merged"))
    elif task.phase == "queued" and not project.dependencies.check(task)[1]:
        task = project.advance(task.id, events.Started(with_planner=chance.random() < 0.7))
        if task.phase == "planning":
            end_step(project, task, events.Planned, report=SPLIT)
            tasks.resolve(project, task.id, "accept")


def can_move(task, by_id, asking, seen=()):
    assert task.id not in seen, f"tasks {seen} wait for each other"
    if task.phase != "queued":
        return not task.escalation or task.id in asking
    earlier = [by_id[number] for number in task.after]
    if any(other.phase == "cancelled" for other in earlier):
        return task.part_of in asking
    return all(can_move(other, by_id, asking, (*seen, task.id)) for other in earlier)


@pytest.mark.parametrize("seed", cases(range(4), thorough=[1, 2]))
def test_every_open_task_can_go_on_or_leads_to_a_question(machine, seed):
    project, chance = open_project(machine.repo), random.Random(seed)
    for _ in range(100):
        with suppress(Refused):
            act(project, chance)
        for task in project.store.tasks():
            if task.phase == "cancelled" and task.pending:
                project.dependencies.update_dependants(task)
                end_step(project, task, events.CleanedUp)

        by_id = {task.id: task for task in project.store.tasks()}
        asking = {waiting.task.id for waiting in project.store.inbox.oldest()}
        for task in by_id.values():
            assert can_move(task, by_id, asking), f"task {task.id} is stuck"
            if task.is_closed:
                assert all(by_id[part].is_closed for part in task.parts)
            if task.phase == "done" and task.parts:
                assert any(by_id[part].phase == "done" for part in task.parts)
    assert project.store.inbox.escalations()["dependency_cancelled"]
    assert project.store.audit().problems == []


def test_a_cancelled_dependency_is_asked_about_with_no_daemon_and_only_by_the_next_in_line(backlog):
    backlog.add()
    backlog.add(1, "--after", 1)
    backlog.add(1, "--after", 2)

    backlog.do("cancel", 1)

    assert backlog.waits() == ["cancelled", "operator", "dependency"]
    backlog.do("rework", 2, "-m", "Start", code=1)
    backlog.do("take", 2, code=1)
    assert backlog.do("edit", 2, "Add two files")["escalation"]["kind"] == "dependency_cancelled"
    assert backlog.do("resolve", 2, "accept")["after"] == []
    assert backlog.add(1, "--after", 1)[0]["status"] == "escalated"


def test_the_scheduler_asks_for_a_task_that_nobody_has_told(backlog):
    backlog.add()
    backlog.add(1, "--after", 1)
    tasks.cancel(open_project(backlog.repo), 1)

    assert backlog.do("resume", 2, code=3)["escalation"]["kind"] == "dependency_cancelled"
