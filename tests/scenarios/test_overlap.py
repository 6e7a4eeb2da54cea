"""Tasks whose plans name the same files."""

import pytest

APPENDS = {"write": {}, "sh": "echo task $AGENT_FLOW_TASK >> greeting.txt"}


@pytest.fixture
def planned(world):
    """Every plan names greeting.txt, and every implementer adds a line to it."""
    world.configure("[planner]")
    world.script(implementer=[APPENDS])
    return world


def serve(world):
    return [task["waiting_for"] or task["status"] for task in world.do("serve", "--until-idle")["tasks"]]


def test_of_tasks_that_plan_to_change_one_file_one_works_at_a_time_and_each_from_the_new_base(planned):
    for _ in range(3):
        planned.do("add", "Add a line")

    for left in (2, 1, 0):
        waits = serve(planned)
        assert (waits.count("approval"), waits.count("dependency")) == (1, left)
        assert len(planned.calls("implementer")) == 3 - left
        planned.do("approve", waits.index("approval") + 1)

    assert [task["round"] for task in planned.do("status")["tasks"]] == [1, 1, 1]
    assert [task["status"] for task in planned.do("status")["tasks"]] == ["done"] * 3


def test_run_ends_and_says_which_task_and_files_are_in_the_way(planned):
    planned.run()

    second = planned.run(code=3)

    assert second["delay"].startswith("task 1 is also to change greeting.txt")
    assert second["overlaps"] == [{"task": 1, "files": ["greeting.txt"]}]
    assert planned.do("show", 1)["overlaps"] == [{"task": 2, "files": ["greeting.txt"]}]
    assert "task 2: greeting.txt" in planned.flow("show", 1).out
    assert "task 2 with task 1: greeting.txt" in planned.flow("status").out


@pytest.mark.one_machine
@pytest.mark.parametrize("command", [("schedule", 2, "--now"), ("cancel", 1), ("take", 1), None])
def test_the_wait_ends_if_the_operator_says_so_or_the_other_task_will_not_land_by_itself(planned, command):
    planned.run()
    planned.run(code=3)

    if command:
        planned.do(*command)
    else:
        planned.configure("[planner]\n[limits]\nwait_for_overlap = false")

    assert planned.do("resume", 2)["waiting_for"] == "approval"


@pytest.mark.one_machine
def test_the_waiting_task_with_the_highest_priority_goes_next(planned):
    planned.run()
    planned.run(code=3)
    planned.run(code=3)
    planned.do("schedule", 3, "--priority", 5)

    planned.do("approve", 1)

    assert serve(planned) == ["done", "dependency", "approval"]


@pytest.mark.one_machine
def test_a_fix_of_the_base_does_not_wait_for_a_task_that_waits_for_it(planned):
    planned.commit({"broken": ""})
    planned.configure("[planner]", gate="test ! -e broken")
    planned.script(implementer=[APPENDS, {"write": {}, "sh": "rm broken"}])
    planned.escalation()

    assert planned.do("run", "Mend the tests", "--fixes-base")["waiting_for"] == "approval"


@pytest.mark.one_machine
def test_a_waiting_task_that_is_edited_is_planned_again(planned):
    planned.run()
    planned.run(code=3)
    planned.script(planner=[{"reply": {"files": ["other.txt"]}}], implementer=[{"write": {"other.txt": "two\n"}}])

    planned.do("edit", 2, "Change the other file")

    task = planned.do("resume", 2)
    assert (task["waiting_for"], task["plan"]["files"]) == ("approval", ["other.txt"])
