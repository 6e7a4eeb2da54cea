"""A queue's length costs no open files or threads, and few events."""

import resource
from functools import partial

import pytest

from orchestrator.actions import tasks
from orchestrator.bootstrap import open_project
from orchestrator.domain.events import Created
from orchestrator.supervisor import scheduler
from orchestrator.supervisor.placer import LocalPlacer
from orchestrator.supervisor.scheduler import Scheduler


def queue(backlog, count):
    project = open_project(backlog.repo)
    backlog.add()
    first = project.store.tasks()[-1]
    created = Created(**{name: value for name, value in first if name in Created.model_fields})
    for _ in range(count - 1):
        project.store.create(created)
    return project


def test_a_pause_reaches_more_tasks_than_there_may_be_open_files(backlog):
    queue(backlog, 250)
    backlog.do("pause")

    few_files = partial(resource.setrlimit, resource.RLIMIT_NOFILE, (64, 64))
    daemon = backlog.spawn("serve", "--until-idle", preexec_fn=few_files)

    log = daemon.communicate()[0].decode()
    assert daemon.returncode == 0, log
    assert backlog.waits() == ["operator"] * 250


def test_recording_a_pause_keeps_no_clean_up_waiting(backlog, monkeypatch):
    monkeypatch.setattr(scheduler, "_RECORDS_PER_TICK", 2)
    backlog.run()
    project = queue(backlog, 5)
    backlog.do("pause")
    tasks.cancel(project, 1)

    placer = LocalPlacer(project)
    planner = Scheduler(placer)
    planner.tick()
    placer.release(placer.claimed)

    assert [number for number, _ in planner.running] == [1]
    assert backlog.waits() == ["cancelled", "operator", "operator", "queued", "queued", "queued"]


@pytest.mark.parametrize(("limits", "harness"), [("awaiting_approval = 1", ""), ("", "max_runs = 2")])
def test_a_limit_that_comes_and_goes_is_recorded_only_at_the_front(backlog, monkeypatch, limits, harness):
    monkeypatch.setattr(scheduler, "_FRONT_OF_QUEUE", 2)
    backlog.configure(f"[limits]\nparallel = 1\n{limits}", harness=harness)
    project = queue(backlog, 5)

    backlog.serve_until_idle()

    assert [task.delay is not None for task in project.store.tasks()] == [False, True, True, False, False]
    assert len(project.store.events(5)) == 1


def test_steps_that_take_no_slot_take_turns_too(backlog):
    project = queue(backlog, 20)
    for number in range(1, 21):
        tasks.cancel(project, number)

    placer = LocalPlacer(project)
    planner = Scheduler(placer)
    planner.tick()
    placer.release(placer.claimed)

    assert len(planner.running) == 16
    backlog.serve_until_idle()
    assert project.store.with_work() == {}
