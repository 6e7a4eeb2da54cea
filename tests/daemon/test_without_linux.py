"""Whole tasks on the paths that macOS takes."""

import os
import signal

import pytest

from orchestrator.system import PORTABLE_VARIABLE
from tests.support.world import until


@pytest.fixture
def portable(backlog):
    backlog.monkeypatch.setenv(PORTABLE_VARIABLE, "1")
    backlog.configure(sandbox='backend = "none"', gate="grep -q hello greeting.txt")
    return backlog


def test_a_task_goes_through_a_restart_in_mid_step_and_merges(portable):
    portable.script(implementer=[{"wait_for": "go"}])
    portable.add()
    daemon = portable.start_daemon()
    until(portable.calls)

    os.kill(daemon.pid, signal.SIGKILL)
    daemon.wait()
    daemon = portable.start_daemon()
    (portable.stage / "go").touch()
    until(lambda: portable.waits() == ["approval"])
    portable.do("approve", 1)
    until(lambda: portable.waits() == ["done"])

    assert [(call.round, call.attempt) for call in portable.calls("implementer")] == [(1, 1)]
    assert portable.git("show", "main:greeting.txt") == "hello, round 1"
    assert len(os.fsencode(next(portable.state.glob("tasks/1/steps/*")))) > 104, "the sockets' paths were short"
