"""Approved tasks land in order, can be stopped until the base moves, and are repaired one at a time."""

import pytest

from orchestrator.actions import tasks
from orchestrator.bootstrap import open_project
from tests.support.world import until

AUTO = '[merge]\npolicy = "auto"\nveto_window = "0s"\n'
ADDS_A_LINE = {
    "write": {},
    "sh": "n=$AGENT_FLOW_TASK; { echo task $n; grep -v -e '^[<=>]' -e $n log.txt; } > new; mv new log.txt",
}


def approve_only(backlog, *numbers):
    """As the console does: the approval is recorded, and nothing is run."""
    for number in numbers:
        tasks.approve(open_project(backlog.repo), number)


def queue(backlog):
    """For each task in the queue, from the first: its id, and the task that it waits for."""
    queued = [(task["merge_queue"], task["id"]) for task in backlog.do("status")["tasks"] if task["merge_queue"]]
    return [(number, place["waits_for"]) for place, number in sorted(queued, key=lambda pair: pair[0]["position"])]


def landed(backlog):
    return backlog.git("log", "--reverse", "--format=%(trailers:key=Agent-Flow-Task,valueonly)").split()


@pytest.mark.parametrize("command", [("serve", "--until-idle"), ("resume", 2)])
def test_tasks_land_in_order_of_approval_with_a_daemon_or_without(backlog, command):
    backlog.add(3)
    backlog.serve_until_idle()
    approve_only(backlog, 3, 1, 2)
    assert queue(backlog) == [(3, None), (1, 3), (2, 1)]
    assert "task 1: number 2 in the merge queue of main, waiting for task 3" in backlog.flow("status").out

    backlog.do(*command)

    assert landed(backlog) == ["3", "1", "2"]


def test_of_five_tasks_that_all_conflict_each_is_repaired_once_and_no_allowance_is_used(backlog):
    backlog.commit({"log.txt": "start\n"})
    backlog.configure("[limits]\nrepairs = 1")
    backlog.script(implementer=[ADDS_A_LINE], **{"implementer 6": [backlog.own_file]})
    backlog.add(6)
    backlog.serve_until_idle()
    approve_only(backlog, 1, 2, 3, 4, 5, 6)

    backlog.serve_until_idle()

    assert backlog.waits() == ["done", "approval", "merge", "merge", "merge", "done"]
    assert queue(backlog) == [(2, None), (3, 2), (4, 3), (5, 4)]
    assert "diff 2 --resolution" in backlog.flow("show", 2).out
    resolution = backlog.do("diff", 2, "--resolution")["diff"]
    assert ("\n-<<<<<<< " in resolution, "\n+task" in resolution) == (True, False)
    assert "\n+task 2" in backlog.do("diff", 2)["diff"]
    for number in (2, 3, 4, 5):
        backlog.do("approve", number)
        backlog.serve_until_idle()
    assert landed(backlog) == ["1", "6", "2", "3", "4", "5"]
    assert backlog.order()[6:] == [2, 3, 4, 5]


@pytest.mark.parametrize("how", ["hold", "cancel", "pause", "ask"])
def test_automatic_merges_can_be_stopped_while_the_gates_of_the_first_are_running(backlog, how):
    stage = backlog.stage
    gate = f"test ! -e moved || {{ touch {stage}/began; until test -e {stage}/go; do sleep 0.05; done; }}"
    backlog.configure(AUTO, gate=gate)
    backlog.script(implementer=[backlog.own_file], reviewer=[{"wait_for": "reviewed"}])
    backlog.add(2)
    daemon = backlog.spawn("serve", "--until-idle")
    until(lambda: len(backlog.calls("reviewer")) == 2)
    tip = backlog.commit({"moved": ""})
    (stage / "reviewed").touch()
    until((stage / "began").exists)
    backlog.until_waits("merge", "merge")

    if how == "ask":
        backlog.configure(gate=gate)
    elif how == "pause":
        backlog.do("pause")
    else:
        for number, _ in reversed(queue(backlog)):
            backlog.do(how, number)
    (stage / "go").touch()
    daemon.communicate()

    assert backlog.git("rev-parse", "main") == tip
    assert backlog.waits() == [{"cancel": "cancelled", "pause": "operator"}.get(how, "approval")] * 2


def test_with_no_daemon_a_pause_stops_what_was_approved_before_it_and_not_what_is_approved_by_hand_since(backlog):
    backlog.add(2)
    backlog.serve_until_idle()
    approve_only(backlog, 1)
    backlog.do("pause")

    backlog.do("approve", 2)

    assert backlog.waits() == ["operator", "done"]
    backlog.do("unpause")
    backlog.serve_until_idle()
    assert landed(backlog) == ["2", "1"]


def test_a_change_that_is_riskier_on_the_newer_base_waits_for_a_person(backlog):
    backlog.configure(f'{AUTO}[paths]\ncritical = ["core/"]', gate="true")
    backlog.script(reviewer=[{"wait_for": "go"}])
    child = backlog.spawn("run", "Improve the greeting")
    until(lambda: backlog.calls("reviewer"))
    (backlog.repo / "core").mkdir()
    backlog.git("mv", "greeting.txt", "core")
    backlog.git("commit", "-qm", "Move it")
    (backlog.stage / "go").touch()
    child.communicate()

    task = backlog.do("show", 1)
    assert (task["waiting_for"], task["risk"], task["landing"]["risk"]) == ("approval", "low", "critical")
    assert backlog.do("approve", 1)["status"] == "done"


@pytest.mark.one_machine
def test_with_no_daemon_an_automatic_merge_does_not_pass_an_earlier_approval(backlog):
    backlog.add(1)
    backlog.do("resume", 1)
    approve_only(backlog, 1)
    backlog.configure(AUTO, gate="true")

    backlog.run()

    assert landed(backlog) == ["1", "2"]
