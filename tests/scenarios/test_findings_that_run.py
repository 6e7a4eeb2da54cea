"""A reviewer's script is run, and what it shows counts for more than what anybody says."""

import socket
from pathlib import Path

import pytest

from tests.support.world import blocker, rejecting, until

ON = "[evidence]\nbudget = 0\n"
NO_NAME = {"run": 'grep -q Ann greeting.txt || { echo "no name in $(cat greeting.txt)"; exit 1; }', "shows": "no name"}


def says(text):
    return {"write": {"greeting.txt": f"{text}\n"}}


def warnings(*scripts):
    """A review that approves, with one warning for each script, given as `run` and `shows`."""
    found = [
        blocker(f"Defect {n}.", severity="warning", repro={"run": r, "shows": s}) for n, (r, s) in enumerate(scripts)
    ]
    return [{"findings": found}]


def outcomes(task):
    return [finding["repro"]["outcome"] for finding in task["findings"]]


def test_a_fix_that_still_fails_the_script_goes_back_unreviewed(world):
    world.configure(ON)
    turns = [says("hello"), says("hello there"), says("hello Ann")]
    world.script(implementer=turns, reviewer=[rejecting(blocker(repro=NO_NAME)), {}])

    task = world.run()

    assert (task["round"], task["verdict"]) == (3, "approve")
    assert task["findings"][0]["repro"] == NO_NAME | {"outcome": "fixed"}
    assert [call.round for call in world.calls("reviewer")] == [1, 3]
    assert '"repro"' in world.calls("reviewer")[0].prompt
    _, second, third = world.calls("implementer")
    assert NO_NAME["run"] in second.prompt
    assert second.context["open_findings"][0]["repro"]["outcome"] == "reproduced"
    assert "no name in hello there" in third.prompt
    assert "no longer reproduces" in world.flow("show", 1).out


@pytest.mark.one_machine
def test_with_evidence_off_no_script_is_offered_or_run(world):
    world.script(reviewer=warnings((f"touch {world.stage}/ran; echo x; exit 1", "x")))

    assert outcomes(world.run()) == [None]
    assert not (world.stage / "ran").exists()
    assert '"repro"' not in world.calls("reviewer")[0].prompt


@pytest.mark.one_machine
def test_only_a_failure_with_the_text_reproduces(world):
    world.configure(f"{ON}repro_timeout = 2\n")
    scripts = [
        "echo bad; exit 1",
        "echo bad; yes | head -c 300000; exit 1",
        "echo bad",
        "exit 1",
        "echo bad; sleep 600",
    ]
    world.script(
        reviewer=warnings(*((run, "bad") for run in [*scripts, "echo bad; exit 1 #" + "x" * 8000]), ("exit 1", " "))
    )

    task = world.run()

    assert outcomes(task) == ["reproduced"] * 2 + ["not_reproduced"] * 5
    assert "evidence.repro_timeout" in task["findings"][4]["scripts"][0]["summary"]
    assert task["verdict"] == "approve"


@pytest.mark.one_machine
def test_a_script_that_can_no_longer_start_is_not_fixed(world):
    world.configure(f"{ON}[limits]\nrounds = 2\n")
    first = {"write": {"greet": "#!/bin/sh\necho no name; exit 1\n"}, "sh": "chmod +x greet"}
    finding = blocker(repro={"run": "./greet", "shows": "no name"})
    world.script(implementer=[first, {"sh": "rm greet"}], reviewer=[rejecting(finding), {}])

    task = world.run(code=3)

    assert (outcomes(task), task["findings"][0]["state"]) == (["reproduced"], "open")


@pytest.mark.one_machine
def test_a_script_has_the_setup_and_leaves_nothing_for_another_script_or_gate(world):
    clean = 'test ! -e litter && test ! -e "$HOME/litter" && grep -q one other.txt && test -e built'
    world.configure(f'{ON}[workspace]\nsetup = "touch built"\n', gate=clean)
    dirty = f'{clean} && echo clean; touch litter "$HOME/litter"; echo spoilt > other.txt; rm built; exit 1'
    first = warnings((dirty, "clean"), (f"{dirty} # again", "clean"))[0]
    world.script(reviewer=[rejecting(blocker(), *first["findings"]), {"sh": "cat other.txt"}])

    task = world.run()

    assert (task["round"], task["gates"][0]["outcome"]) == (2, "passed")
    assert [finding["repro"]["outcome"] for finding in task["findings"][1:]] == ["reproduced"] * 2
    assert world.calls("reviewer")[1].output == "one\n"


@pytest.mark.one_machine
def test_a_script_cannot_reach_a_host_that_the_gates_can(world):
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        connect = f"bash -c ': </dev/tcp/127.0.0.1/{port}'"
        world.configure(ON, sandbox=f'hosts = ["127.0.0.1:{port}"]', gate=connect)
        world.script(reviewer=warnings((f"{connect} || {{ echo offline; exit 1; }}", "offline")))

        task = world.run()

    assert task["gates"][0]["outcome"] == "passed"
    assert outcomes(task) == ["reproduced"]


@pytest.mark.one_machine
def test_a_script_is_rejoined_after_a_kill(world):
    world.configure(ON)
    runs, go = world.stage / "runs", world.stage / "go"
    world.script(
        reviewer=warnings((f"echo x >> {runs}; until test -e {go}; do sleep 0.05; done; echo bad; exit 1", "bad"))
    )
    supervisor = world.spawn("run", "Improve the greeting")
    until(runs.exists)
    supervisor.kill()
    supervisor.wait()
    go.touch()

    assert outcomes(world.do("resume", 1)) == ["reproduced"]
    assert runs.read_text() == "x\n"


@pytest.mark.one_machine
def test_work_that_is_handed_back_must_pass_the_script_too(world):
    world.configure(f"{ON}[limits]\nrounds = 1\n")
    world.script(implementer=[says("hello"), says("hello Ann")], reviewer=[rejecting(blocker(repro=NO_NAME)), {}])
    world.escalation()
    checkout = Path(world.flow("take", 1).out.strip())
    (checkout / "greeting.txt").write_text("hello by hand\n")
    world.git("-C", checkout, "commit", "-qam", "By hand")
    world.do("handback", 1)

    assert outcomes(world.do("resume", 1)) == ["fixed"]
    assert [call.round for call in world.calls("reviewer")] == [1, 3]
    assert "no name in hello by hand" in world.calls("implementer")[1].prompt
