"""A worker whose git is slow is stopped, or has other steps to run."""

import signal

import pytest

from tests.fleet.cluster import OWN_FILE
from tests.support.world import until

WAITS = OWN_FILE | {"wait_for": "finish"}


def slow_worker(cluster, arguments):
    """Once `slow` is released, its git calls with these arguments make `held` and wait for `go`."""
    host, stage = cluster.host("a", fleet="slots = 8"), cluster.stage
    git = host.bin / "git"
    real = git.resolve()
    git.unlink()
    wait = f"touch {stage}/held; until [ -e {stage}/go ]; do sleep 0.05; done"
    git.write_text(f'#!/bin/sh\n[ -e {stage}/slow ] && case "$*" in {arguments}) {wait};; esac\nexec {real} "$@"\n')
    git.chmod(0o755)
    return host


def signal_while_held(cluster, host, number, logs):
    until((cluster.stage / "held").exists)
    host.process.send_signal(number)
    until(lambda: logs in host.log)
    cluster.release("go")
    assert host.process.wait() == 0


def test_a_merge_that_has_begun_is_finished_before_the_worker_leaves(cluster):
    cluster.run()
    host = slow_worker(cluster, "*push*/landing*")
    cluster.release("slow")
    cluster.start(host)
    cluster.spawn("approve", "1")

    signal_while_held(cluster, host, signal.SIGTERM, logs="draining")

    assert cluster.merges() == {"task-1.txt": 1}
    assert len(cluster.events(1, "Merged")) == 1


@pytest.mark.thorough
def test_fetches_that_hang_keep_no_other_task_from_its_review(cluster):
    cluster.configure("[limits]\nparallel = 8")
    cluster.script(implementer=[WAITS])
    cluster.start(slow_worker(cluster, "*fetch*refs/heads/main*"))
    cluster.until_called("implementer", cluster.add())
    cluster.release("slow")
    cluster.add(4)
    cluster.until(
        lambda: cluster.sql("SELECT count(*) FROM placements") == [(5,)] and (cluster.stage / "held").exists()
    )

    cluster.release("finish")

    cluster.until(lambda: cluster.waits()[0] == "approval")
    cluster.release("go")
    cluster.until_waits(*["approval"] * 5)


@pytest.mark.thorough
def test_ctrl_c_shares_the_work_of_agents_that_the_worker_has_yet_to_rejoin(cluster):
    cluster.configure("[limits]\nparallel = 8")
    cluster.script(implementer=[WAITS])
    (host,) = cluster.start(slow_worker(cluster, "*fetch*refs/heads/main*"))
    cluster.add(6)
    until(lambda: len(list(host.home.glob(".local/state/agent-flow/*/tasks/*/desk/*/task-*.txt"))) == 6)
    host.send(signal.SIGTERM)
    cluster.release("slow")
    host.start()
    attempts = "SELECT count(*) FROM steps WHERE attempt >= 2"
    cluster.until(lambda: cluster.sql(attempts) == [(6,)])

    signal_while_held(cluster, host, signal.SIGINT, logs="stopping the agents")

    assert cluster.sql("SELECT count(packed) FROM desks") == [(6,)]
    assert not host.is_running_anything()
