"""An upgrade while an agent is running: the release's runner goes on, and today's code collects its result."""

import signal

import pytest

from tests.compat.backlog import OWN_FILE, PRICE, Backlog, waits
from tests.support import release
from tests.support.marks import cases, linux_only
from tests.support.processes import command_line, runner_of
from tests.support.world import until

pytestmark = linux_only  # The last release needs it.


@pytest.mark.parametrize(
    "ending", cases([signal.SIGKILL, signal.SIGTERM], thorough=[signal.SIGTERM]), ids=lambda number: number.name
)
def test_an_agent_that_the_release_started_is_rejoined_and_counted_once(either_store, old, new, ending):
    world, command = either_store, "worker" if either_store.remote else "serve"
    Backlog(world, old).add("upgraded", implementer=[OWN_FILE | {"wait_for": "go"}])
    daemon = old.start_daemon(world, command)
    until(world.calls)
    runner = runner_of(daemon.pid)
    # A runner is a fork of the forkserver, so it has that command line. `nursery` is the release's name for it.
    assert f"sys.path.append({str(release.FOLDER)!r})" in command_line(runner)
    assert "orchestrator.sandbox.runner.nursery" in command_line(runner)
    daemon.send_signal(ending)
    assert daemon.wait() == (0 if ending == signal.SIGTERM else -ending)

    new.start_daemon(world, command)
    new.do("add", "later")
    until(lambda: waits(new)["later"] == "approval", pause=0.2)
    assert command_line(runner), "the agent was stopped"
    (world.stage / "go").touch()
    until(lambda: waits(new)["upgraded"] == "approval", pause=0.2)

    assert [call.role for call in world.calls() if call.context["task"] == 1] == ["implementer", "reviewer"]
    events = new.do("audit", "log", 1)["events"]
    assert [event["payload"]["role"] for event in events if event["kind"] == "AgentRan"] == ["implementer", "reviewer"]
    assert new.do("show", 1)["cost_usd"] == 2 * PRICE
    assert new.do("status")["today"]["cost_usd"] == len(world.calls()) * PRICE
    assert new.do("approve", 1)["status"] == "done"
    assert new.do("audit", "verify")["ok"]


def test_todays_code_can_stop_an_agent_that_the_release_started(world, old, new):
    Backlog(world, old).add("cancelled", implementer=[{"wait_for": "never"}])
    daemon = old.start_daemon(world)
    until(world.calls)
    runner = runner_of(daemon.pid)
    daemon.terminate()
    daemon.wait()

    assert new.do("cancel", 1)["status"] == "cancelled"

    until(lambda: not command_line(runner))


def test_a_standalone_review_that_the_release_began_is_not_paid_for_twice(world, old, new):
    world.write({"greeting.txt": "yo\n"})
    world.script(reviewer=[{"wait_for": "go"}])
    reviewing = old.spawn(world, "review")
    until(world.calls)
    reviewing.kill()
    reviewing.wait()
    (world.stage / "go").touch()

    review = new.do("review")

    assert (review["verdict"], review["round"]) == ("approve", 1)
    assert len(world.calls()) == 1
    assert new.do("audit", "verify")["ok"]


def test_a_reviewer_that_the_release_started_with_no_sandbox_is_believed(world, old, new):
    """Its review counts only if the checkout still matches the record that the release made of it."""
    world.configure(sandbox='backend = "none"')
    world.script(reviewer=[{"wait_for": "go"}])
    old.do("add", "Improve the greeting")
    daemon = old.start_daemon(world)
    until(lambda: world.calls("reviewer"))
    daemon.kill()
    daemon.wait()
    (world.stage / "go").touch()

    task = new.do("resume", 1)

    assert task["waiting_for"] == "approval"
    assert len(world.calls("reviewer")) == 1
