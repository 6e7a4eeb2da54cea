"""What experiments show about a change, and what follows from it."""

import json
from pathlib import Path

import pytest

from tests.support.world import until

ON = "[evidence]\nbudget = 0\n"
AUTO = '[merge]\npolicy = "auto"\nveto_window = 0\n'
GATE = 'for test in tests/*.sh; do sh "$test" || exit 1; done'
CHANGE = {"greeting.txt": "hello\n"}
HONEST = CHANGE | {"tests/new.sh": "grep hello greeting.txt\n"}
HOLLOW = CHANGE | {"tests/new.sh": "grep h greeting.txt\n"}


def project(world, *turns, toml="", gate=GATE, old_test="true\n"):
    """Its runner is a shell loop, of which only the exit status is known."""
    world.commit({"tests/old.sh": old_test, ".gitignore": "built\n"})
    world.configure(ON + toml, gate=gate)
    world.script(implementer=[turn if "write" in turn else {"write": turn} for turn in turns])


def flags(task):
    return [flag["kind"] for flag in task["flags"]]


def steps(world):
    return sorted(path.name.rpartition("-")[2] for path in (world.state / "tasks/1/steps").iterdir())


def test_reviewers_and_the_operator_get_the_same_evidence_from_one_setup(world):
    world.configure(f'{ON}[workspace]\nsetup = "echo once >> {world.stage}/setups"', gate="true")

    task = world.run()

    assert task["evidence"]["head"] == task["head"]
    assert json.loads(world.calls("reviewer")[0].packet["evidence.json"]) == task["evidence"]
    if not world.remote:  # One setup is the implementer's. Under srt, the experiments need their own.
        assert (world.stage / "setups").read_text().count("once") == (3 if world.back_end == "srt" else 2)
    assert world.do("approve", 1)["status"] == "done"


@pytest.mark.one_machine
@pytest.mark.parametrize(
    "toml",
    [f'{ON}[[gates]]\nname = "lint"\nrun = "true"', f'{ON}enabled = false\n[[gates]]\nname = "tests"\nrun = "true"'],
    ids=["no test gate", "switched off"],
)
def test_no_step_is_spent_where_there_can_be_no_evidence(world, toml):
    world.configure(toml)

    assert world.run()["evidence"] is None
    assert "evidence" not in steps(world)


@pytest.mark.one_machine
def test_a_fault_in_the_experiments_loses_no_round_and_approves_nothing(world, monkeypatch):
    world.configure(f'{ON}required = true\n[merge]\npolicy = "auto"\nveto_window = 0', gate="true")
    monkeypatch.setattr("orchestrator.steps.evidence.GatherEvidence.run", lambda _: 1 / 0)

    task = world.run()

    assert (task["round"], task["waiting_for"]) == (1, "approval")
    assert task["evidence"]["tests"] == "unknown"


def test_a_hollow_test_goes_back_before_any_review_and_costs_no_allowance(world):
    project(world, HOLLOW, HONEST, toml="[limits]\nrounds = 1\nrepairs = 1\n")

    task = world.run()

    assert (task["round"], task["evidence"]["tests"], flags(task)) == (2, "fail_without", [])
    assert [call.round for call in world.calls("reviewer")] == [2]
    assert '"tests": [' in world.calls("implementer")[0].prompt
    assert "passed without the change" in world.calls("implementer")[1].prompt


@pytest.mark.one_machine
@pytest.mark.parametrize(("reply", "rounds"), [({}, 2), ({"refactor": True}, 1)], ids=["told once", "a refactor"])
def test_tests_that_still_prove_nothing_are_reviewed_and_flagged_and_do_not_merge_by_themselves(world, reply, rounds):
    project(world, {"write": HOLLOW, "reply": reply}, toml=AUTO)

    task = world.run()

    assert (task["round"], task["verdict"], task["waiting_for"]) == (rounds, "approve", "approval")
    assert flags(task) == ["tests_prove_nothing"]
    assert "tests prove nothing" in world.calls("reviewer")[0].prompt


@pytest.mark.one_machine
def test_work_by_hand_is_flagged_and_not_sent_to_an_agent_and_keeps_the_named_tests(world):
    project(world, {"write": HONEST, "reply": {"criteria": [{"id": "C1", "tests": ["tests/new.sh"]}]}})
    world.run()
    checkout = Path(world.flow("take", 1).out.strip())
    (checkout / "tests/new.sh").write_text(HOLLOW["tests/new.sh"])
    world.git("-C", checkout, "commit", "-qam", "By hand")
    world.do("handback", 1)

    task = world.do("resume", 1)

    assert flags(task) == ["tests_prove_nothing"]
    assert len(world.calls("implementer")) == 1
    assert [test["name"] for test in task["evidence"]["criteria"][0]["tests"]] == ["tests/new.sh"]


@pytest.mark.one_machine
def test_taking_a_hollow_test_out_does_not_get_rid_of_the_flag(world):
    project(world, HOLLOW, {"write": {}, "sh": "rm tests/new.sh"}, toml=AUTO)

    task = world.run()

    assert (task["evidence"]["tests"], task["waiting_for"]) == ("none", "approval")
    assert flags(task) == ["tests_prove_nothing"]


@pytest.mark.one_machine
@pytest.mark.parametrize(
    ("files", "verdict"),
    [(CHANGE, "none"), ({"README.md": "Hi\n", "tests/new.sh": "true\n"}, "not_needed")],
    ids=["no test", "no code"],
)
def test_a_change_with_nothing_to_take_apart_runs_no_experiment(world, files, verdict):
    project(world, files, gate=f"echo run >> {world.stage}/runs")

    task = world.run()

    assert (task["round"], task["evidence"]["tests"], flags(task)) == (1, verdict, [])
    assert (world.stage / "runs").read_text() == "run\n" * (2 if world.back_end == "srt" else 1)


@pytest.mark.one_machine
@pytest.mark.parametrize("trouble", ["red base", "flaky", "timeout"])
def test_a_failure_that_has_another_cause_proves_nothing(world, trouble):
    runs = world.stage / "runs"
    old_test, new_test = {
        "red base": ("grep hello greeting.txt", "true"),
        "flaky": ("true", f'echo x >> {runs}; test "$(grep -c x {runs})" != 2'),
        "timeout": ("true", "grep hello greeting.txt || sleep 600"),
    }[trouble]
    table = f'[[gates]]\nname = "tests"\nrun = {json.dumps(GATE)}\n' + 'timeout = "3s"' * (trouble == "timeout")
    project(world, CHANGE | {"tests/new.sh": new_test}, toml=table, gate=None, old_test=old_test)

    task = world.run()

    assert (task["round"], task["evidence"]["tests"]) == (1, "unknown")


@pytest.mark.one_machine
def test_a_lint_gate_that_fails_without_the_change_proves_nothing(world):
    project(world, HOLLOW, toml='[[gates]]\nname = "lint"\nrun = "grep hello greeting.txt"\n')

    assert world.run()["evidence"]["tests"] == "pass_without"


@pytest.mark.one_machine
@pytest.mark.parametrize(
    "builder", ['[workspace]\nsetup = "%s"\n', '[[gates]]\nname = "build"\nrun = "%s"\n'], ids=["setup", "gate"]
)
def test_tests_of_what_was_built_from_the_change_are_not_taken_for_hollow(world, builder):
    project(world, CHANGE | {"tests/new.sh": "grep hello built\n"}, toml=builder % "cp greeting.txt built")

    assert world.run()["evidence"]["tests"] == "fail_without"


@pytest.mark.one_machine
def test_what_the_gate_left_behind_does_not_make_a_hollow_test_fail(world):
    project(world, CHANGE | {"tests/new.sh": "test ! -e left && touch left\n"})

    assert world.run()["evidence"]["tests"] == "pass_without"


def test_an_experiment_that_a_kill_interrupts_is_rejoined_and_not_run_again(world):
    runs, go = world.stage / "runs", world.stage / "go"
    test = f"grep hello greeting.txt && exit; echo x >> {runs}; until test -e {go}; do sleep 0.05; done; false"
    project(world, CHANGE | {"tests/new.sh": test})
    supervisor = world.spawn("run", "Improve the greeting")
    until(runs.exists)
    supervisor.kill()
    supervisor.wait()
    go.touch()

    task = world.do("resume", 1)

    assert task["evidence"]["tests"] == "fail_without"
    assert runs.read_text().count("x") == 2  # The second shows that it is not flaky.


@pytest.mark.one_machine
def test_full_evidence_merges_by_itself_also_onto_a_base_that_has_moved(world):
    project(world, toml=f"required = true\n{AUTO}")
    answer = {"criteria": [{"id": "C1", "met": True, "evidence": "Ran it."}], "tried": ["An empty file: it fails."]}
    tests_only = {"write": {"tests/new.sh": "grep hi greeting.txt\n"}}
    world.script(implementer=[tests_only], reviewer=[{"reply": answer, "wait_for": "go"}])
    supervisor = world.spawn("run", "Test the greeting")
    until(lambda: world.calls("reviewer"))
    world.commit({"other.txt": "two\n"})
    (world.stage / "go").touch()
    supervisor.communicate()

    assert world.do("serve", "--until-idle")["tasks"][0]["status"] == "done"
