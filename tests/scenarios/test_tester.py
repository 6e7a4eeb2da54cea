"""Tests that another agent writes from the task alone, and that the implementer never sees."""

import json

import pytest

from orchestrator.workspace.files import is_locked
from tests.support.marks import SED_IN_PLACE
from tests.support.runners import provide
from tests.support.world import blocker, rejecting, until

ON = "[evidence]\nbudget = 0\n[tester]\n"
AUTO = '[merge]\npolicy = "auto"\nveto_window = 0\n'
GATE = 'for test in tests/*.sh; do sh "$test" || exit 1; done'
SECRET = "grep -q 'hello, everybody' greeting.txt"
HIDDEN = {"write": {"tests/new.sh": f"{SECRET}\n"}}
WRONG = {"write": {"greeting.txt": "hello\n", "tests/new.sh": "grep hello greeting.txt\n"}}
RIGHT = {"write": {"greeting.txt": "hello, everybody\n", "tests/own.sh": "grep hello greeting.txt\n"}}
EXCUSE = {"reply": {"wrong_tests": "The task names nobody."}}


def project(world, *, toml="", old_test="true\n", tester=(HIDDEN,), implementer=(RIGHT,), **turns):
    world.commit({"tests/old.sh": old_test})
    world.configure(ON + toml, gate=GATE)
    world.script(tester=tester, implementer=implementer, **turns)


def flags(task):
    return {flag["kind"]: flag["detail"] for flag in task["flags"]}


def is_tester_running(world):
    return any(map(is_locked, world.state.glob("tasks/1/steps/*-tester/agent-*/lock")))


def test_a_failure_reaches_the_reviewer_and_the_implementer_mends_it_without_seeing_the_tests(world):
    looking = {"sh": "git cat-file --batch-all-objects --batch | tr -cd '[:print:]\\n'; grep -r grep . $HOME"}
    finding = blocker("It greets nobody.", evidence=f"`{SECRET}` fails", repro={"run": SECRET, "shows": "not found"})
    quoting = rejecting(finding, reply={"wrong_tests": SECRET})
    project(world, implementer=[WRONG, RIGHT | looking], reviewer=[quoting, quoting, {}])

    task = world.run()

    [tester], first_review = world.calls("tester"), world.calls("reviewer")[0]
    assert (task["round"], task["evidence"]["independent"], flags(task)) == (2, "passed", {})
    assert (tester.env["AGENT_FLOW_ROLE"], sorted(tester.packet)) == (
        "tester",
        ["classification.json", "context.json", "issue.md"],
    )
    assert json.loads(first_review.packet["evidence.json"])["independent"] == "failed"
    assert SECRET in first_review.packet["independent-tests.patch"]
    mending = world.calls("implementer")[1]
    assert "It greets nobody." in mending.prompt
    assert "grep hello greeting.txt" in mending.output
    assert "grep -q" not in json.dumps(vars(mending))
    assert world.git("show", f"{task['head']}:tests/new.sh") == "grep hello greeting.txt"
    assert SECRET in world.flow("tests", 1).out


@pytest.mark.one_machine
@pytest.mark.parametrize(
    ("reviewer", "reviews", "words"),
    [(EXCUSE, 1, "general finds the tests wrong: The task names nobody."), ({}, 2, "no reviewer has said")],
    ids=["with a reason", "without one"],
)
def test_an_approval_over_failing_tests_is_flagged_and_does_not_merge_by_itself(world, reviewer, reviews, words):
    project(world, toml=AUTO, implementer=[WRONG], reviewer=[reviewer])

    task = world.run()

    assert (task["verdict"], task["waiting_for"], task["evidence"]["independent"]) == ("approve", "approval", "failed")
    assert words in flags(task)["independent_tests_fail"]
    assert len(world.calls("reviewer")) == reviews


@pytest.mark.one_machine
@pytest.mark.parametrize(
    ("tester", "independent", "words"),
    [
        ({"write": {"tests/new.sh": "true\n"}}, "discarded", "do not fail on the base"),
        ({"write": {"greeting.txt": "x\n", "tests/new.sh": "grep hi greeting.txt"}}, "discarded", "do not fail"),
        ({"write": {"notes.py": "x\n"}}, "discarded", "no file of tests"),
        ({"exit": 1, "stderr": "out of memory"}, None, "out of memory"),
        ({"reply": {"status": "needs_human", "question": "Which name?"}}, None, "Which name?"),
    ],
    ids=["they pass", "only its code makes them fail", "no tests", "a crash", "a question"],
)
def test_a_tester_that_gives_nothing_useful_stops_no_task_and_the_operator_is_told(world, tester, independent, words):
    project(world, tester=[tester])

    task = world.run()

    assert (task["verdict"], task["evidence"]["independent"], flags(task)) == ("approve", independent, {})
    assert words in task["evidence"]["independent_detail"]
    assert words in world.flow("logs", 1).out
    assert words in world.flow("show", 1).out
    assert words in world.flow("add-tests", 1).err


@pytest.mark.one_machine
def test_no_tester_is_paid_on_a_base_whose_tests_fail_already(world):
    project(world, old_test="grep hello greeting.txt\n")

    assert world.run()["evidence"]["independent"] == "discarded"
    assert not world.calls("tester")


@pytest.mark.one_machine
def test_doctor_names_the_tester_and_warns_if_nothing_would_run_its_tests(world):
    project(world)
    assert "tester on scripted" in world.flow("doctor").out

    world.configure(ON)
    assert "never asked" in world.flow("doctor").out


def test_only_tests_and_their_data_are_kept_and_the_operator_can_have_them_added(world):
    others = dict.fromkeys(("other.txt", "tests/pytest.ini", "tests/locked/a.sh", "agent-flow.toml"), "x\n")
    kept = {"tests/new.sh": "tests/check\n", "tests/check": "#!/bin/sh\ngrep -f tests/data/who.txt greeting.txt\n"}
    kept["tests/data/who.txt"] = "everybody\n"
    writing = {"write": others | kept, "sh": "chmod +x tests/check; ln -s /etc/hosts tests/link.sh"}
    project(world, toml='[paths]\nprotected = ["tests/locked/"]\n', tester=[writing])
    before = world.run()
    shown = world.do("tests", 1)

    world.do("add-tests", 1)
    task = world.do("resume", 1)

    assert (shown["independent"], shown["files"], len(shown["left_out"])) == ("passed", sorted(kept), 5)
    assert world.git("diff", "--name-only", before["head"], task["head"]).split() == sorted(kept)
    assert (task["round"], task["waiting_for"], task["evidence"]["independent"]) == (2, "approval", "passed")
    assert [len(world.calls(who)) for who in ("tester", "implementer")] == [1, 1]
    assert world.calls("reviewer")[-1].context["head"] == task["head"]
    assert "added already" in world.flow("add-tests", 1).err
    assert world.do("approve", 1)["status"] == "done"


@pytest.mark.one_machine
def test_adding_tests_overwrites_none_of_the_changes_own(world):
    own = {"write": {"greeting.txt": "hello, everybody\n", "tests/new.sh": "grep hello greeting.txt\n"}}
    project(world, implementer=[own, {"write": {}, "sh": f"{SED_IN_PLACE} '/^[<=>|]/d' tests/new.sh"}])
    world.run()

    world.do("add-tests", 1)
    task = world.do("resume", 1)

    assert world.git("show", f"{task['head']}:tests/new.sh").splitlines() == ["grep hello greeting.txt", SECRET]


@pytest.mark.one_machine
@pytest.mark.parametrize(("greeting", "verdict"), [("hello, everybody\n", "passed"), ("hello\n", "failed")])
def test_an_old_test_that_the_change_makes_obsolete_is_not_held_against_it(world, greeting, verdict):
    change = {"write": {"greeting.txt": greeting, "tests/old.sh": "grep hello greeting.txt\n"}}
    project(world, old_test="grep hi greeting.txt\n", implementer=[change], reviewer=[EXCUSE])

    assert world.run()["evidence"]["independent"] == verdict


def test_a_question_and_a_kill_do_not_have_the_tester_paid_twice(world):
    asking = {"reply": {"status": "needs_human", "question": "Whom?"}}
    project(world, tester=[HIDDEN | {"wait_for": "go"}], implementer=[asking, RIGHT])
    world.configure(ON, gate=GATE, harness="prices = { run = 1 }")
    world.do("add", "Improve the greeting")
    supervisor = world.spawn("resume", "1")
    until(lambda: world.calls("tester") and world.do("show", 1)["escalation"])
    supervisor.kill()
    supervisor.wait()
    world.do("resolve", 1, "retry", "-m", "Everybody.")
    supervisor = world.spawn("resume", "1")
    until(lambda: world.do("show", 1)["gates"])
    assert not world.calls("reviewer")
    (world.stage / "go").touch()
    supervisor.communicate()

    task = world.do("show", 1)

    assert (task["waiting_for"], task["evidence"]["independent"]) == ("approval", "passed")
    assert (len(world.calls("tester")), task["cost_usd"]) == (1, 4)


@pytest.mark.one_machine
@pytest.mark.parametrize("command", ["cancel", "take"])
def test_the_tester_is_stopped_with_the_other_agents_and_its_run_is_counted(world, command):
    project(world, tester=[HIDDEN | {"wait_for": "never"}])
    world.configure(ON, gate=GATE, harness="prices = { run = 1 }")
    supervisor = world.spawn("run", "Improve the greeting")
    until(lambda: world.calls("tester") and world.do("show", 1)["gates"])
    supervisor.kill()
    supervisor.wait()
    assert is_tester_running(world)

    task = world.do(command, 1)

    assert not is_tester_running(world)
    assert task["cost_usd"] == 2
    if command == "take":
        world.script(tester=[HIDDEN])
        world.do("handback", 1)
        assert world.do("resume", 1)["evidence"]["independent"] == "passed"


@pytest.mark.one_machine
def test_an_edited_task_gets_new_tests_from_a_tester_that_knows_nothing_of_the_change(world):
    project(world, tester=[HIDDEN, {"write": {"tests/new.sh": "grep bye greeting.txt\n"}}], reviewer=[{}, EXCUSE])
    world.run()

    world.do("edit", 1, "Say bye")
    task = world.do("resume", 1)

    second = world.calls("tester")[1]
    assert task["evidence"]["independent"] == "failed"
    assert "Say bye" in second.prompt
    assert "own.sh" not in json.dumps(vars(second))


@pytest.mark.one_machine
def test_a_tester_that_a_budget_stopped_is_asked_again_once_there_is_another(world):
    project(world, tester=[HIDDEN | {"raw": "No JSON."}, HIDDEN], implementer=[RIGHT | {"wait_for": "go"}])
    world.configure(f"{ON}[budget]\ntask_usd = 1", gate=GATE, harness="prices = { run = 1 }")
    world.do("add", "Improve the greeting")
    supervisor = world.spawn("resume", "1")
    until(lambda: world.calls("implementer") and "cannot go on" in world.do("tests", 1)["detail"])
    (world.stage / "go").touch()
    supervisor.communicate()
    world.configure(ON, gate=GATE)

    world.do("rework", 1, "-m", "Go on.")

    assert world.do("resume", 1)["evidence"]["independent"] == "passed"


PYTHON = {"calc.py": "def one():\n    return 1\n", "tests/test_old.py": "def test_old():\n    pass\n"}
PYTHON_TEST = "from calc import double\n\n\ndef test_double():\n    assert double(%d) == %d\n"
SKIPPING = "import pytest\ndef pytest_runtest_setup(item):\n    if 'hidden' in item.nodeid:\n        pytest.skip()\n"
GO = {"go.mod": "module calc\n\ngo 1.20\n", "calc.go": "package calc\n", "old_test.go": "package calc\n"}
GO_TEST = 'package calc\nimport "testing"\nfunc TestDouble(t *testing.T) { if Double(%d) != %d { t.Fail() } }\n'


def python_change(body, **more):
    return {"calc.py": f"def double(n):\n    return {body}\n", "tests/test_own.py": PYTHON_TEST % (2, 4), **more}


@pytest.mark.one_machine
@pytest.mark.parametrize(
    ("change", "verdict"),
    [
        (python_change("2 * n"), "passed"),
        (python_change("4", **{"tests/test_hidden.py": PYTHON_TEST % (2, 4)}), "failed"),
        (python_change("4", **{"tests/conftest.py": SKIPPING}), "failed"),
        (python_change("4", **{"pytest.ini": "[pytest]\naddopts = --ignore-glob=*hidden*\n"}), "failed"),
    ],
    ids=["right", "a test of the same name", "a hook that skips", "settings that leave them out"],
)
@pytest.mark.thorough
def test_the_change_cannot_keep_pytest_from_judging_it(world, change, verdict):
    provide(world, "python")
    world.commit(PYTHON)
    world.configure(ON, gate="python -m pytest -q")
    hidden = {"tests/test_hidden.py": PYTHON_TEST % (7, 14)}
    world.script(tester=[{"write": hidden}], implementer=[{"write": change}], reviewer=[EXCUSE])

    assert world.run()["evidence"]["independent"] == verdict


@pytest.mark.one_machine
@pytest.mark.thorough
def test_a_go_test_of_the_same_name_in_another_file_breaks_no_build(world):
    provide(world, "go")
    world.commit(GO)
    world.configure(ON, gate="go test ./...")
    change = {"calc.go": "package calc\n\nfunc Double(n int) int { return 2 * n }\n", "own_test.go": GO_TEST % (2, 4)}
    world.script(tester=[{"write": {"hidden_test.go": GO_TEST % (7, 14)}}], implementer=[{"write": change}])

    assert world.run()["evidence"]["independent"] == "passed"


@pytest.mark.one_machine
@pytest.mark.parametrize("fallback", ["", 'fallback = "scripted"'], ids=["it waits", "another stands in"])
def test_no_review_goes_ahead_without_a_tester_whose_harness_is_paused(world, fallback):
    limited = json.dumps(["sh", "-c", "echo 'Claude AI usage limit reached|4102444800' >&2; exit 1"])
    agents = '[implementer]\nharness = "scripted"\n[reviewer]\nharness = "scripted"\n'
    project(world, toml=f'harness = "other"\n{agents}[harnesses.other]\nargv = {limited}\n{fallback}\n')
    world.do("add", "Improve the greeting")

    [task] = world.do("serve", "--until-idle")["tasks"]

    assert task["waiting_for"] == ("approval" if fallback else "provider")
    assert [len(world.calls(who)) for who in ("tester", "reviewer")] == [bool(fallback)] * 2
