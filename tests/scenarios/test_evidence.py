"""What experiments show about a change, and what follows from it."""

import json

import pytest

ON = "[evidence]\n"


def steps(world):
    return sorted(path.name.rpartition("-")[2] for path in (world.state / "tasks/1/steps").iterdir())


def test_reviewers_and_the_operator_get_the_same_evidence_from_one_setup(world):
    world.configure(f'{ON}[workspace]\nsetup = "echo once >> {world.stage}/setups"', gate="true")

    task = world.run()

    assert task["evidence"]["head"] == task["head"]
    assert json.loads(world.calls("reviewer")[0].packet["evidence.json"]) == task["evidence"]
    if not world.remote:  # One setup is the implementer's.
        assert (world.stage / "setups").read_text().count("once") == 2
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
