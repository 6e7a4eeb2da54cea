"""The daemon loses and repeats nothing through kill -9, a reboot, SIGTERM, or a kill in the middle of a merge."""

import configparser
import os
import signal
import subprocess
import sys
from itertools import cycle

import pytest

from orchestrator.core import rounds
from tests.support.marks import BWRAP_AND_NONE
from tests.support.processes import command_line, program_of, runner_of
from tests.support.world import ROOT, rejecting, until


def test_killed_before_and_after_every_transition_it_loses_and_repeats_nothing(backlog):
    backlog.configure('[merge]\npolicy = "auto"\nveto_window = 0', gate=f"echo >> {backlog.stage}/gates")
    backlog.script(reviewer=[rejecting(), {"raw": "oops"}, {}])
    backlog.add()

    kills = 0
    for when in cycle(("before", "after")):
        run = subprocess.run([sys.executable, ROOT / "tests/support/serve_until_killed.py", when], capture_output=True)
        if run.returncode == 0:
            break
        assert run.returncode == -signal.SIGKILL, run.stderr
        kills += 1

    # Two kills for each event but the first, which `add` recorded.
    assert kills == 2 * (len(backlog.do("audit", "log")["events"]) - 1)
    assert backlog.waits() == ["done"]
    assert [(call.role[0], call.round, call.attempt) for call in backlog.calls()] == [
        ("i", 1, 1), ("r", 1, 1), ("i", 2, 1), ("r", 2, 1), ("r", 2, 2),
    ]  # fmt: skip
    assert (backlog.stage / "gates").read_text() == "\n\n"
    assert backlog.git("rev-list", "--count", "main") == "2"
    assert backlog.do("audit", "verify")["ok"]
    assert not list(backlog.state.rglob("greeting.txt")), "a checkout was left behind"


@pytest.mark.parametrize("backend", BWRAP_AND_NONE)
def test_after_a_reboot_the_step_starts_again_from_the_saved_work(backlog, backend):
    backlog.configure(sandbox=f'backend = "{backend}"')
    backlog.script(implementer=[{"wait_for": "never"}, {"write": {}}])
    backlog.add()
    daemon = backlog.start_daemon()
    until(backlog.calls)
    agent = program_of(daemon.pid)

    daemon.kill()
    daemon.wait()
    os.kill(agent.parent, signal.SIGKILL)
    until(lambda: not command_line(agent.pid))
    (backlog.state / "tasks/1/desk/index.lock").touch()
    backlog.serve_until_idle()

    assert (backlog.waits(), backlog.do("show", 1)["round"]) == (["approval"], 1)
    assert "+hello, round 1" in backlog.flow("diff", 1).out


def test_a_runner_that_is_killed_under_a_live_daemon_is_retried_in_the_same_round(backlog):
    backlog.script(implementer=[{"wait_for": "never"}, {}])
    backlog.add()
    daemon = backlog.start_daemon()
    until(backlog.calls)

    os.kill(runner_of(daemon.pid), signal.SIGKILL)

    until(lambda: backlog.waits() == ["approval"], seconds=60 + rounds.BACKOFF_SECONDS[0])
    assert backlog.do("show", 1)["round"] == 1


@pytest.mark.parametrize(("number", "runs"), [(signal.SIGTERM, 1), (signal.SIGINT, 2)])
def test_sigterm_leaves_agents_to_the_next_daemon_and_ctrl_c_stops_them(backlog, number, runs):
    backlog.configure("[limits]\nparallel = 1")
    backlog.script(implementer=[backlog.own_file | {"wait_for": "go"}])
    backlog.add(2)
    daemon = backlog.start_daemon()
    until(backlog.calls)

    daemon.send_signal(number)

    assert (daemon.wait(), backlog.waits()) == (0, ["in_progress", "queued"])
    (backlog.stage / "go").touch()
    backlog.serve_until_idle()
    assert (backlog.waits(), backlog.order()) == (["approval"] * 2, [1] * runs + [2])


@pytest.mark.parametrize(
    "cut",
    [
        "touch .git/index.lock .git/refs/heads/main.lock",
        "echo 'hello, round 1' > greeting.txt; rm other.txt; touch .git/index.lock",
        '"$real" "$@"; "$real" update-ref refs/heads/main HEAD~',
        '"$real" "$@"',
    ],
    ids=["at its start", "among the files", "before the ref", "at its end"],
)
def test_a_merge_cut_in_half_is_finished_once(backlog, cut):
    backlog.script(implementer=[{"sh": "rm other.txt; echo x > new.txt"}])
    task = backlog.run()
    backlog.write({"mine.txt": "untracked"})
    git, real = backlog.bin / "git", (backlog.bin / "git").resolve()
    git.unlink()
    # In place of the fast-forward, this git does the part of it that `cut` names, and then kills agent-flow.
    git.write_text(
        f'#!/bin/sh\nreal={real}\ncase "$*" in *--ff-only*) {cut}; kill -9 $PPID; exit;; esac\nexec $real "$@"'
    )
    git.chmod(0o755)

    assert backlog.spawn("approve", "1").wait() == -signal.SIGKILL
    git.unlink()
    git.symlink_to(real)
    assert backlog.do("cancel", 1, code=1)["error"]["code"] == "not_applicable"
    backlog.serve_until_idle()

    assert backlog.waits() == ["done"]
    assert backlog.git("rev-parse", "main^", "main^{tree}") == backlog.git(
        "rev-parse", task["base"], task["head"] + "^{tree}"
    )
    assert backlog.git("status", "--porcelain") == "?? agent-flow.toml\n?? mine.txt"


def test_the_systemd_unit_lets_runners_outlive_a_restart():
    unit = configparser.ConfigParser(interpolation=None)
    unit.read(ROOT / "config/agent-flow@.service")

    assert unit["Service"]["KillMode"] == "process"
    assert unit["Service"]["ExecStart"].endswith("agent-flow serve")
