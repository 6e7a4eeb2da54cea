"""Gates judge the frozen commit, and blame the implementer only for what is its fault."""

from tests.support.world import PYTHON

SETUP = '[workspace]\nsetup = "echo tool > made-by-setup; echo touched >> other.txt"'


def test_gates_see_the_commit_and_what_setup_made_but_nothing_else_of_the_implementers(world):
    world.commit({".gitignore": "cache/\n"})
    world.configure(SETUP, gate="test -f made-by-setup && test ! -e cache && test ! -e ~/planted && touch by-gate")
    world.script(
        implementer=[{"sh": "cat made-by-setup; mkdir cache; touch cache/x ~/planted"}], reviewer=[{"sh": "ls"}]
    )

    task = world.run()

    implementer, reviewer = world.calls()
    assert (task["round"], implementer.output) == (1, "tool\n")
    assert reviewer.output.split() == ["greeting.txt", "other.txt"]
    assert reviewer.context["files"] == ["greeting.txt"]


def test_a_gate_that_passes_the_second_time_is_reported_as_flaky(world):
    world.configure(gate=f"test -f {world.stage}/seen || {{ touch {world.stage}/seen; false; }}")

    task = world.run()

    assert (task["round"], task["gates"][0]["outcome"]) == (1, "flaky")
    assert "flaky_gate" in [flag["kind"] for flag in task["flags"]]


def test_a_gate_cannot_pass_the_second_time_on_its_own_edits(world):
    world.configure("[limits]\nrepairs = 1", gate="grep -v hello greeting.txt || { echo tidy > greeting.txt; false; }")

    assert world.run(code=3)["gates"][0]["outcome"] == "failed"


def test_a_gate_that_cannot_start_is_the_environment_and_retry_runs_only_the_gates(world):
    world.configure(gate="no-such-test-runner")

    escalation = world.escalation()

    assert escalation["kind"] == "environment"
    assert "no-such-test-runner: not found" in escalation["summary"]
    world.configure(gate="true")
    world.do("resolve", 1, "retry")
    assert world.do("resume", 1)["round"] == 1
    assert len(world.calls("implementer")) == 1


def test_a_gate_or_setup_that_the_change_broke_is_the_implementers_to_fix(world):
    world.commit({"check.sh": "true\n", "install.sh": "true\n"})
    world.configure('[workspace]\nsetup = "sh install.sh"', gate="bash check.sh")
    world.script(
        implementer=[
            {"sh": "rm check.sh"},
            {"write": {"install.sh": "false", "check.sh": "true\n"}},
            {"write": {"install.sh": "true\n"}},
        ]
    )

    assert world.run()["round"] == 3
    assert "The gate setup failed" in world.calls("implementer")[2].prompt


def test_a_setup_that_fails_stops_before_any_agent_is_paid(world):
    world.configure('[workspace]\nsetup = "echo no such package; false"')

    escalation = world.escalation()

    assert (escalation["kind"], world.calls()) == ("environment", [])
    assert "no such package" in escalation["summary"]


def without_a_config_file(world, test):
    world.machine_config.write_text(world.machine_config.read_text() + (world.repo / "agent-flow.toml").read_text())
    (world.repo / "agent-flow.toml").unlink()
    (world.bin / "python3").symlink_to(PYTHON)
    body = f"import unittest\nclass T(unittest.TestCase):\n    def test(self):\n        assert {test}\n"
    world.commit({"test_greeting.py": body})


def test_with_no_config_the_detected_tests_are_the_gate(world):
    without_a_config_file(world, "'round 1' not in open('greeting.txt').read()")

    task = world.run()

    assert (task["round"], task["gates"][0]["outcome"]) == (2, "passed")


def test_detected_tests_that_fail_on_the_base_too_cost_no_round_and_are_flagged(world):
    without_a_config_file(world, "False")

    task = world.run()

    assert (task["round"], [flag["kind"] for flag in task["flags"]]) == (1, ["skipped_gate"])
    assert "No gates have run" in world.calls("reviewer")[0].prompt


def test_a_gate_cannot_pass_on_an_earlier_gates_edits_but_can_use_what_it_built(world):
    first = '[[gates]]\nname = "lint"\nrun = "echo tidy > greeting.txt; echo made > built"'
    world.configure(f"[limits]\nrepairs = 1\n{first}", gate="cat built greeting.txt; grep -v hello greeting.txt")

    assert [gate["outcome"] for gate in world.run(code=3)["gates"]] == ["passed", "failed"]
    assert (world.repo / ".agent-flow/artifacts/task-1/gate-r1-tests.log").read_text().startswith("made\nhello")
