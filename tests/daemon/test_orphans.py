"""An agent that a daemon left running, and whose task has changed since."""

import pytest

from orchestrator.sandbox.runs import Run
from tests.support.world import until


@pytest.fixture
def orphan(backlog):
    backlog.harness("prices.run = 5")
    backlog.script(implementer=[backlog.own_file | {"wait_for": "go"}, backlog.own_file])
    backlog.add()
    daemon = backlog.start_daemon()
    until(backlog.calls)
    daemon.terminate()
    assert daemon.wait() == 0
    return Run(next(backlog.state.glob("tasks/1/steps/*/agent-1")))


def test_after_an_edit_it_is_stopped_and_counted_before_the_next_starts(backlog, orphan):
    backlog.do("edit", 1, "Add another file")

    backlog.serve_until_idle()

    assert orphan.result().ending == "stopped"
    ran = [event["payload"] for event in backlog.do("audit", "log", 1)["events"] if event["kind"] == "AgentRan"]
    assert [(run["role"], run["round"]) for run in ran] == [("implementer", 1), ("implementer", 2), ("reviewer", 2)]


@pytest.mark.parametrize("command", ["cancel", "take"])
def test_one_that_finished_unseen_is_counted(backlog, orphan, command):
    (backlog.stage / "go").touch()
    orphan.wait()

    backlog.do(command, 1)

    assert (backlog.do("status")["today"]["cost_usd"], backlog.do("show", 1)["cost_usd"]) == (5, 5)
