"""Ctrl-C, cancel and kill -9, against real processes."""

import fcntl
import os
import pty
import select
import signal

import pytest

from orchestrator.sandbox.runs import Run
from tests.support.marks import BWRAP_AND_NONE
from tests.support.world import PYTHON, until


def is_held(path):
    with path.open("a") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def start_stubborn_agent(world):
    """Its grandchild leaves the process group, ignores SIGTERM, and holds a lock for as long as it lives."""
    lock = world.stage / "alive"
    code = (
        "import fcntl, os, signal, time; os.setsid(); signal.signal(signal.SIGTERM, signal.SIG_IGN); "
        f"file = open('{lock}', 'w'); fcntl.flock(file, fcntl.LOCK_EX); open('{lock}.held', 'w'); time.sleep(300)"
    )
    grandchild = f'{PYTHON} -ISc "{code}" >/dev/null 2>&1 &'
    world.script(implementer=[{"sh": grandchild, "wait_for": "never"}, {"write": {}}])
    child = world.spawn("run", "Improve the greeting")
    until(lambda: world.calls() and (world.stage / "alive.held").exists())
    assert is_held(lock)
    return child, lock


@pytest.mark.parametrize("backend", BWRAP_AND_NONE)
def test_ctrl_c_stops_the_agent_and_loses_nothing_and_resume_goes_on(world, backend):
    world.configure(sandbox=f'backend = "{backend}"')
    child, lock = start_stubborn_agent(world)

    os.killpg(child.pid, signal.SIGINT)

    assert "agent-flow resume 1" in child.communicate()[0].decode()
    assert (child.returncode, is_held(lock)) == (130, False)
    assert world.do("show", 1)["status"] == "in_progress"
    task = world.do("resume", 1)
    assert (task["round"], task["waiting_for"]) == (1, "approval")
    assert [call.attempt for call in world.calls("implementer")] == [1, 2]
    assert "+hello, round 1" in world.flow("diff", 1).out


@pytest.mark.parametrize("supervisor", ["running", "killed"])
def test_cancel_stops_every_descendant_before_it_returns_and_keeps_the_edits(world, supervisor):
    child, lock = start_stubborn_agent(world)
    if supervisor == "killed":
        child.kill()
        child.wait()

    assert world.do("cancel", 1)["status"] == "cancelled"

    assert not is_held(lock)
    assert world.git("show", "refs/agent-flow/task-1/rescue:greeting.txt") == "hello, round 1"
    assert child.wait() == (1 if supervisor == "running" else -9)


@pytest.mark.parametrize("role", ["implementer", "reviewer"])
@pytest.mark.parametrize("agent", ["still at work", "finished meanwhile"])
def test_after_kill_9_no_agent_run_is_paid_for_twice(world, role, agent):
    world.script(**{role: [{"wait_for": "go"}]})
    child = world.spawn("run", "Improve the greeting")
    until(lambda: world.calls(role))
    child.kill()
    child.wait()

    if agent == "finished meanwhile":
        (world.stage / "go").touch()
        until(lambda: len(list(world.state.rglob("result.json"))) == len(world.calls()))
    resumed = world.spawn("resume", "1")
    assert role.encode() in resumed.stdout.readline()
    (world.stage / "go").touch()

    assert resumed.wait() == 0
    assert [call.role for call in world.calls()] == ["implementer", "reviewer"]
    assert world.do("show", 1)["usage"]["unpriced_runs"] == 2


def test_a_second_driver_is_refused_and_logs_can_follow_the_first(world):
    world.script(implementer=[{"wait_for": "go"}])
    child = world.spawn("run", "Improve the greeting")
    until(world.calls)

    assert world.do("resume", 1, code=1)["error"]["code"] == "already_running"
    follower = world.spawn("logs", "1", "-f")
    assert b"implementer: working" in follower.stdout.readline()
    (world.stage / "go").touch()

    assert b"panel: approve" in follower.communicate()[0]
    assert (child.wait(), len(world.calls())) == (0, 2)


def test_a_round_keeps_the_config_that_it_began_with(world):
    world.configure(gate="true")
    world.script(implementer=[{"wait_for": "go"}])
    child = world.spawn("run", "Improve the greeting")
    until(world.calls)

    world.write({"agent-flow.toml": "half an edit ["})
    (world.stage / "go").touch()

    assert child.wait() == 0
    assert world.do("show", 1)["gates"][0]["outcome"] == "passed"


def test_on_a_terminal_the_round_role_time_and_cost_are_live(world):
    world.script(implementer=[{"wait_for": "go"}])
    world.monkeypatch.setenv("TERM", "xterm")
    ours, theirs = pty.openpty()
    child = world.spawn("run", "Improve the greeting", stdout=theirs, stderr=theirs)
    screen = bytearray()

    def shows(*words):
        while select.select([ours], [], [], 0)[0]:
            screen.extend(os.read(ours, 65536))
        return all(word.encode() in screen for word in words)

    until(lambda: shows("round 1", "implementer", "working, on scripted", "elapsed, cost $0.00"))
    (world.stage / "go").touch()
    until(lambda: shows("agent-flow approve 1"))

    assert child.wait() == 0
    os.close(ours)
    os.close(theirs)


def test_a_gate_that_is_edited_after_ctrl_c_is_run_and_not_answered_from_before(world):
    slow = '[limits]\nrepairs = 1\n[[gates]]\nname = "first"\nrun = "%s"'
    world.configure(slow % "true", gate=f"touch {world.stage}/reached; sleep 300")
    child = world.spawn("run", "Improve the greeting")
    until((world.stage / "reached").exists)
    os.killpg(child.pid, signal.SIGINT)
    child.wait()

    world.configure(slow % "false", gate="true")

    assert [gate["outcome"] for gate in world.do("resume", 1, code=3)["gates"]] == ["failed", "passed"]


@pytest.mark.one_machine
def test_a_step_that_fails_while_its_agent_runs_ends_that_agent(world, monkeypatch):
    async def fail(run):
        until(world.calls)
        raise OSError(24, "Too many open files")

    world.script(implementer=[{"wait_for": "never"}])
    monkeypatch.setattr(Run, "news", fail)

    assert "Too many open files" in world.escalation()["summary"]
    assert Run(next(world.state.glob("tasks/1/steps/*/agent-1"))).result().ending == "stopped"
