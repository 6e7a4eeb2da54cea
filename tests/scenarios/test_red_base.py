"""Gates' options, and gates that fail without the change."""

import json

import pytest

from orchestrator.bootstrap import open_project
from tests.support.marks import SED_IN_PLACE

OWN_FILE = {"write": {}, "sh": "echo $AGENT_FLOW_ROUND > task-$AGENT_FLOW_TASK.txt"}


def gates(world, *tables, more=""):
    world.configure(more + "".join(f'\n[[gates]]\nname = "g{n}"\n{table}' for n, table in enumerate(tables, 1)))


@pytest.fixture
def red(world):
    """A gate that fails on main, and notes each time that it runs on a commit with no task's file."""
    world.commit({"broken": ""})
    world.configure(gate=f"ls task-* || echo >> {world.stage}/on-base; test ! -e broken")
    world.script(implementer=[OWN_FILE])
    return world


def mend(world):
    world.git("rm", "-q", "broken")
    world.git("commit", "-qm", "Mend it")


def test_a_gate_has_paths_a_folder_a_time_limit_and_may_only_advise(world):
    world.commit({"web/marker": ""})
    gates(
        world,
        'run = "false"\npaths = ["web/"]',
        'run = "test -e marker"\ncwd = "web"\npaths = ["*.txt"]',
        'run = "sleep 60"\ntimeout = "200ms"\nrequired = false',
    )

    task = world.run()

    assert [(gate["name"], gate["outcome"]) for gate in task["gates"]] == [("g2", "passed"), ("g3", "advisory")]
    assert (task["round"], "the gate's timeout" in task["flags"][0]["detail"]) == (1, True)


@pytest.mark.parametrize("table", ['run = "! grep hello greeting.txt"\nfix = "{}"', 'run = "{}"\nfix = true'])
def test_a_formatters_changes_are_committed_at_no_agents_cost(world, table):
    gates(world, table.format(f"{SED_IN_PLACE} s/hello/HELLO/ greeting.txt"))

    task = world.run()

    assert (len(world.calls()), world.git("show", f"{task['head']}:greeting.txt")) == (2, "HELLO, round 1")


@pytest.mark.parametrize("table", ['cwd = "../x"', 'paths = ["./web"]', "fix = 3"])
def test_a_bad_option_of_a_gate_is_named(machine, table):
    gates(machine, f'run = "true"\n{table}')

    assert f"gates[1].{table.split()[0]}" in machine.run(code=2)["error"]["message"]


@pytest.mark.parametrize("then", ['exit 1"\nready = "false"', 'sleep 300"\nready = "sleep 300"\ntimeout = "500ms"'])
def test_a_service_that_never_gets_ready_is_the_machines_fault(world, then):
    gates(world, 'run = "true"', more=f'[[workspace.services]]\nname = "db"\nrun = "{then}')

    escalation = world.escalation()

    assert (escalation["kind"], "The service db did not" in escalation["summary"]) == ("environment", True)


def test_tasks_on_a_red_base_alert_once_spend_nothing_and_go_on_when_it_is_green(red):
    for _ in range(3):
        red.do("add", "Add a file")

    log = [json.loads(line) for line in red.flow("serve", "--until-idle").err.splitlines()]

    assert [task["escalation"]["kind"] for task in red.do("status")["tasks"]] == ["environment"] * 3
    assert sum(line["event"] == "task needs you" for line in log) == 1
    assert (red.stage / "on-base").read_text() == "\n\n"
    red.commit({"other.txt": "still broken\n"})
    assert {task["status"] for task in red.do("serve", "--until-idle")["tasks"]} == {"escalated"}
    mend(red)
    assert [task["waiting_for"] for task in red.do("serve", "--until-idle")["tasks"]] == ["approval"] * 3
    assert (len(red.calls("implementer")), {task.repairs for task in open_project(red.repo).store.tasks()}) == (3, {0})


@pytest.mark.parametrize("marked_by", ["flag", "planner", "answer"])
def test_the_task_that_mends_the_base_is_not_caught_by_it(red, marked_by):
    red.script(implementer=[OWN_FILE, {"write": {}, "sh": "rm broken"}], planner=[{"reply": {"fixes_base": True}}])
    if marked_by == "planner":
        red.write({"agent-flow.toml": f"[planner]\n{(red.repo / 'agent-flow.toml').read_text()}"})
    red.flow("run", "Mend the tests", *["--fixes-base"] * (marked_by == "flag"))
    if marked_by == "answer":
        red.do("resolve", 1, "fix")

    assert red.do("resume", 1)["verdict"] == "approve"
    assert "The gate tests failed" in red.calls("implementer")[1].prompt


def test_an_approval_outlasts_a_base_that_turns_red_before_the_merge(red):
    mend(red)
    red.run()
    red.commit({"broken": ""})

    assert "main is red" in red.do("approve", 1, code=1)["error"]["message"]
    mend(red)

    assert (red.do("resume", 1)["status"], len(red.calls())) == ("done", 2)


def test_a_retry_does_not_trust_what_was_remembered_of_the_base(world):
    world.configure("[limits]\nrepairs = 1", gate=f"test -e {world.stage}/up && grep -q hi greeting.txt")
    assert world.escalation()["options"] == ["retry", "fix", "cancel"]
    (world.stage / "up").touch()

    world.do("resolve", 1, "retry")

    assert world.do("resume", 1, code=3)["escalation"]["kind"] == "max_rounds"


def test_a_retry_that_finds_the_base_green_frees_the_other_tasks(world):
    world.configure(gate=f"test -e {world.stage}/up")
    for _ in "12":
        world.escalation()
    (world.stage / "up").touch()

    world.do("resolve", 1, "retry")

    assert [task["waiting_for"] for task in world.do("serve", "--until-idle")["tasks"]] == ["approval"] * 2


@pytest.mark.parametrize("broken", ["setup", "gate"])
def test_a_base_on_which_nothing_starts_strands_no_task(red, broken):
    tables = {"setup": '[workspace]\nsetup = "test ! -e broken"', "gate": ""}
    red.configure(tables[broken], gate="test ! -e broken || exit 127")
    assert red.escalation()["kind"] == "environment"
    mend(red)
    if broken == "setup":
        red.do("resolve", 1, "retry")

    assert (red.do("resume", 1)["verdict"], len(red.calls())) == ("approve", 2)


def test_a_fix_for_one_of_two_red_gates_is_not_held_by_the_other(red):
    gates(red, 'run = "test ! -e broken"', 'run = "false"')
    red.script(implementer=[{"write": {}, "sh": "rm broken"}])

    task = red.do("run", "Mend the first", "--fixes-base")

    assert (task["round"], [gate["outcome"] for gate in task["gates"]]) == (1, ["passed", "advisory"])


def test_a_gate_in_a_folder_that_the_change_brings_is_not_blamed_on_the_base(world):
    gates(world, 'run = "false"\ncwd = "web/"', more="[limits]\nrepairs = 1")
    world.script(implementer=[{"write": {"web/a": ""}}])

    assert world.escalation()["kind"] == "max_rounds"


def test_a_formatter_does_not_stand_in_for_an_idle_implementer(world):
    gates(world, 'run = "echo tidy > other.txt"\nfix = true')
    world.script(implementer=[{"write": {}}])

    assert world.escalation()["kind"] == "no_changes"


def test_what_was_remembered_of_the_base_does_not_outlast_an_edit_of_the_sandbox(world):
    gate = 'test -n "$NEEDED" && ! grep bad greeting.txt'
    world.monkeypatch.setenv("NEEDED", "1")
    world.configure(gate=gate)
    world.escalation()
    world.do("cancel", 1)
    world.configure(gate=gate, sandbox='env = ["NEEDED"]')
    world.script(**{"implementer 2": [{"write": {"greeting.txt": "bad\n"}}, {}]})

    assert world.run()["round"] == 2


def outcomes(task):
    return [gate["outcome"] for gate in task["gates"]]


def detect_tests(world, test):
    """Moves the config to the machine, so that the repository has none and `make test` is its gate."""
    (world.bin / "make").write_text(f"#!/bin/sh\n{test}\n")
    (world.bin / "make").chmod(0o755)
    world.machine_config.write_text(world.machine_config.read_text() + (world.repo / "agent-flow.toml").read_text())
    (world.repo / "agent-flow.toml").unlink()
    world.commit({"Makefile": "test:\n\ttrue\n"})


@pytest.mark.one_machine
def test_a_detected_gate_that_passed_for_the_approver_is_not_skipped_at_the_merge(world):
    detect_tests(world, "test ! -e broken")
    assert outcomes(world.run()) == ["passed"]
    broken = world.commit({"broken": ""})

    assert "main is red" in world.do("approve", 1, code=1)["error"]["message"]

    assert world.git("rev-parse", "main") == broken
    mend(world)
    assert world.do("resume", 1)["status"] == "done"


@pytest.mark.one_machine
def test_a_detected_gate_is_not_skipped_for_a_failure_that_the_machine_has_got_over(world):
    detect_tests(world, f"test -e {world.stage}/up && ! grep bad greeting.txt")
    assert outcomes(world.run()) == ["skipped"]
    (world.stage / "up").touch()
    world.script(**{"implementer 2": [{"write": {"greeting.txt": "bad\n"}}, {}]})

    task = world.run()

    assert (task["round"], outcomes(task)) == (2, ["passed"])


def test_two_fixes_that_each_meet_the_others_red_gate_land_only_once_one_is_approved_with_that_shown(world):
    gates(world, 'run = "test ! -e a || test -e task-1.txt"', 'run = "test ! -e b || test -e task-2.txt"')
    world.script(implementer=[OWN_FILE])
    world.commit({"a": ""})
    world.do("run", "Mend the first", "--fixes-base")
    world.git("mv", "a", "b")
    world.git("commit", "-qm", "Break the second instead")
    world.do("run", "Mend the second", "--fixes-base")
    both_red = world.commit({"a": ""})

    for number in (1, 2):
        assert "main is red" in world.do("approve", number, code=1)["error"]["message"]
    first, _ = world.do("serve", "--until-idle")["tasks"]

    assert world.git("rev-parse", "main") == both_red
    assert (first["waiting_for"], outcomes(first)) == ("approval", ["passed", "advisory"])
    world.do("approve", 1)
    assert [task["status"] for task in world.do("serve", "--until-idle")["tasks"]] == ["done", "done"]
    assert len(world.calls("implementer")) == 2


def test_a_retry_of_a_merge_tries_the_base_again(world):
    world.configure(gate=f"test ! -e {world.stage}/down && ! (test -e new && grep hello greeting.txt)")
    world.run()
    world.commit({"new": ""})
    (world.stage / "down").touch()
    assert "main is red" in world.do("approve", 1, code=1)["error"]["message"]
    (world.stage / "down").unlink()
    world.script(implementer=[{"write": {"greeting.txt": "good day\n"}}])

    world.flow("resolve", 1, "retry")

    task = world.do("resume", 1)
    assert (task["waiting_for"], task["round"]) == ("approval", 2)


@pytest.mark.parametrize("answer", [("resolve", 1, "retry"), ("rework", 1, "-m", "Again"), ("edit", 1, "Mend it now")])
def test_a_fix_that_failed_goes_on_from_a_base_that_somebody_else_has_mended_and_says_so(red, answer):
    assert red.do("run", "Mend the tests", "--fixes-base", code=3)["escalation"]["kind"] == "max_rounds"
    mend(red)

    red.do(*answer)

    task = red.do("resume", 1)
    assert (task["waiting_for"], task["round"], task["base"]) == ("approval", 4, red.git("rev-parse", "main"))
    assert [flag["kind"] for flag in task["flags"]] == ["fix_not_needed"]


@pytest.mark.parametrize(
    "first",
    [{"exit": 1}, {"exit": 1, "write": {}}, {"reply": {"status": "needs_human", "question": "Where is the helper?"}}],
)
def test_after_an_answer_the_implementer_has_its_own_work_and_the_newest_base(world, first):
    world.script(implementer=[first, {"write": {"done.txt": "done\n"}, "sh": "cat helper.txt greeting.txt"}])
    world.escalation()
    newest = world.commit({"helper.txt": "help\n"})

    world.do("resolve", 1, "retry", "-m", "It is on main now.")

    assert world.do("resume", 1)["base"] == newest
    assert world.calls("implementer")[1].output == ("help\nhi\n" if "write" in first else "help\nhello, round 1\n")
    assert "helper.txt" not in world.calls("reviewer")[0].context["files"]
