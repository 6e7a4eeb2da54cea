"""Three workers, each in a network namespace of its own, that share only PostgreSQL and a git server."""

import signal
import subprocess
import time
from contextlib import ExitStack, closing

import pytest

from tests.fleet.cluster import AUTO, OWN_FILE, Cluster
from tests.fleet.network import Network, has_namespaces
from tests.support.marks import linux_only
from tests.support.postgres import POSTGRES, Server
from tests.support.world import require, until

HAS_NAMESPACES = has_namespaces()
pytestmark = linux_only


@pytest.fixture
def cluster(world):
    require("PostgreSQL, and the right to make network namespaces", POSTGRES and HAS_NAMESPACES)
    with ExitStack() as stack:
        network = stack.enter_context(closing(Network()))
        server = stack.enter_context(closing(Server(network.servers.enter)))
        cluster = Cluster(world, server, server.new_database(), takeover=5)
        cluster.network = network
        cluster.configure(AUTO, gate="true")
        flags = ("--export-all", "--enable=receive-pack", "--reuseaddr", f"--base-path={cluster.folder}")
        daemon = cluster.git("--exec-path") + "/git-daemon"
        git = stack.enter_context(subprocess.Popen([*network.servers.enter, daemon, *flags]))
        stack.callback(git.kill)
        stack.callback(cluster.close)
        for name in "abc":
            host, address = network.plug_in(name)
            url, remote = f"postgresql://flow@{address}/{cluster.database}", f"git://{address}/remote.git"
            ask = [*host.enter, cluster.bin / "git", "ls-remote", remote]
            until(lambda ask=ask: subprocess.run(ask, capture_output=True).returncode == 0)
            cluster.host(name, url=url, remote=remote, enter=host.enter)
        yield cluster


@pytest.mark.thorough
def test_no_task_is_lost_no_recorded_step_repeats_and_nothing_merges_twice(cluster):
    held = {f"general {task}": [{"wait_for": f"task-{task}"}] for task in (1, 4, 5)}
    held |= {f"implementer {task}": [OWN_FILE | {"wait_for": f"task-{task}"}] for task in (2, 3, 6)}
    cluster.script(implementer=[OWN_FILE], **held)
    cluster.start(*cluster.hosts.values())

    def lose(role, disaster):
        """A worker meets it with an agent at work, and another finishes the task."""
        task = cluster.add()
        first = cluster.until_called(role, task)
        disaster(first)
        assert cluster.until_called(role, task, times=2) is not first
        assert cluster.workers()[first.name]["state"] == "lost"
        cluster.release(f"task-{task}")
        cluster.until_waits(*["done"] * task)
        return first

    killed = lose("reviewer", lambda host: host.send(signal.SIGKILL))
    cluster.start(killed)

    frozen = lose("implementer", lambda host: host.send(signal.SIGSTOP))
    frozen.send(signal.SIGCONT)
    cluster.until_present(frozen)

    cut_off = lose("implementer", lambda host: cluster.network.cable(host.name, "down"))
    cluster.network.cable(cut_off.name, "up")
    cluster.until_present(cut_off)

    cluster.add(3)
    at_work = {
        cluster.until_called(role, task) for role, task in (("reviewer", 4), ("reviewer", 5), ("implementer", 6))
    }
    cluster.server.stop()
    for task in (4, 5, 6):
        cluster.release(f"task-{task}")
    until(lambda: not any(host.is_running_anything() for host in at_work))
    time.sleep(cluster.takeover + 1)  # The outage itself: long enough for every lease to lapse.
    cluster.server.start()
    cluster.until_waits(*["done"] * 6)

    runs = [(len(cluster.where("implementer", task)), len(cluster.where("reviewer", task))) for task in range(1, 7)]
    assert runs == [(1, 2), (2, 1), (2, 1), (1, 1), (1, 1), (1, 1)]
    assert cluster.merges() == {f"task-{task}.txt": 1 for task in range(1, 7)}
    for task in range(1, 7):
        assert [len(cluster.events(task, kind)) for kind in ("Implemented", "Reviewed", "Merged")] == [1, 1, 1]
        assert cluster.on_remote("show", f"main:task-{task}.txt") == cluster.where("implementer", task)[-1]
    cluster.until(lambda: cluster.sql("SELECT count(*) FROM subjects WHERE has_work") == [(0,)])
    kept = cluster.on_remote("for-each-ref", "--format=%(objectname)", "refs/agent-flow/*/task-*/*").split()
    assert sorted(kept) == sorted(task["head"] for task in cluster.do("status")["tasks"])
    assert cluster.do("audit", "verify")["ok"]
    assert [host.process.poll() for host in cluster.hosts.values()] == [None] * 3
    assert cluster.fault_lines() == []
