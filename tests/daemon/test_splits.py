"""A command for a task that was split."""

import pytest

from orchestrator.actions import queue, tasks
from orchestrator.bootstrap import open_project
from orchestrator.domain import events
from orchestrator.domain.errors import Refused
from orchestrator.domain.landing import Landing

PARTS = [{"title": title, "text": "Add a file.", "criteria": ["It is there"]} for title in ("One", "Two")]


@pytest.fixture
def planned(backlog):
    backlog.configure('[merge]\npolicy = "auto"\nveto_window = 0\n[planner]', gate="true")
    backlog.script(planner=[{"reply": {"status": "split", "parts": PARTS}}], implementer=[backlog.own_file])
    backlog.escalation()
    return backlog


@pytest.mark.parametrize("order", [1, -1])
def test_hold_keeps_its_parts_from_merging(planned, order):
    for command in [("hold", 1), ("resolve", 1, "accept")][::order]:
        planned.do(*command)

    planned.serve_until_idle()

    assert planned.waits() == ["dependency", "approval", "approval"]


def test_cancel_cancels_its_parts(planned):
    planned.do("resolve", 1, "accept")

    planned.do("cancel", 1)

    assert planned.waits() == ["cancelled"] * 3


def test_letting_it_go_on_without_a_cancelled_part_still_waits_for_the_others(planned):
    planned.do("resolve", 1, "accept")
    planned.do("cancel", 3)

    assert planned.do("schedule", 1, "--now")["delay"] == "it comes after task 2"
    planned.serve_until_idle()
    assert planned.waits() == ["done", "done", "cancelled"]
    assert "Done in its parts: tasks 2. It went without task 3" in planned.flow("show", 1).out


def test_a_cancelled_part_is_one_question_whose_answer_frees_the_other_parts(planned):
    planned.do("resolve", 1, "accept")
    planned.do("schedule", 3, "--after", 2)

    planned.do("cancel", 2)

    assert [waiting.task.id for waiting in open_project(planned.repo).store.inbox.oldest()] == [1]
    planned.do("resolve", 1, "accept")
    planned.serve_until_idle()
    assert planned.waits() == ["done", "cancelled", "done"]


def test_answering_that_question_with_cancel_cancels_the_other_parts(planned):
    planned.do("resolve", 1, "accept")
    planned.do("cancel", 2)

    planned.do("resolve", 1, "cancel")

    assert planned.waits() == ["cancelled"] * 3


@pytest.mark.parametrize("command", [("schedule", 1, "--now"), ("resolve", 1, "retry")])
def test_with_every_part_cancelled_it_is_not_done_but_starts_afresh(planned, command):
    planned.do("resolve", 1, "accept")
    planned.do("cancel", 2)
    planned.do("cancel", 3)
    planned.do("resolve", 1, "accept", code=1)

    assert planned.do(*command)["parts"] == []

    assert planned.do("resume", 1, code=3)["escalation"]["kind"] == "split"
    assert planned.do("resolve", 1, "accept")["parts"] == [4, 5]


def test_its_parts_wait_for_what_it_is_scheduled_after(planned):
    planned.do("resolve", 1, "accept")
    planned.add()

    planned.do("schedule", 1, "--after", 4, "--priority", 3)

    planned.serve_until_idle()
    assert planned.waits() == ["dependency", "dependency", "dependency", "operator"]
    assert planned.do("show", 2)["priority"] == 3
    planned.do("schedule", 1, "--now")
    assert planned.waits() == ["dependency", "queued", "queued", "operator"]


def test_it_cannot_be_scheduled_after_a_task_that_waits_for_a_part_or_once_a_part_has_started(planned):
    planned.do("hold", 1)
    planned.do("resolve", 1, "accept")
    planned.add(1, "--after", 3)
    planned.add()
    planned.do("resume", 3)

    assert "3 after 4 after 3" in planned.do("schedule", 1, "--after", 4, code=1)["error"]["message"]
    assert (
        "Task 3, a part of task 1, has started" in planned.do("schedule", 1, "--after", 5, code=1)["error"]["message"]
    )
    assert [planned.do("show", number)["after"] for number in (1, 2)] == [[2, 3], []]


def test_cancel_is_refused_while_a_part_is_being_merged_and_stops_the_others(planned):
    planned.do("hold", 1)
    planned.do("resolve", 1, "accept")
    planned.serve_until_idle()
    project = open_project(planned.repo)
    task = tasks.approve(project, 2)
    project.advance(2, events.MergeBegan(step=task.pending[0].key, landing=Landing(change=task.change)))

    assert "Task 2, a part of task 1, is being merged" in planned.do("cancel", 1, code=1)["error"]["message"]
    assert planned.waits() == ["dependency", "merge", "cancelled"]


@pytest.mark.parametrize("meanwhile", [("cancel", 1), ("resolve", 1, "retry")])
def test_an_accept_that_another_answer_overtakes_queues_no_part(planned, meanwhile):
    project = open_project(planned.repo)
    as_it_was_read = project.store.task(1)
    planned.do(*meanwhile)

    with pytest.raises(Refused):
        queue.accept_split(project, as_it_was_read, events.Resolved(actor="ann", option="accept"))

    assert [task.id for task in project.store.tasks()] == [1]
    assert project.store.audit().problems == []
