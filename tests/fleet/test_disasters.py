"""Three workers, each in a network namespace of its own, that share only PostgreSQL and a git server."""

import signal
import subprocess
import time
from contextlib import ExitStack, closing

import pytest

from tests.fleet.crew import AUTO, OWN_FILE, Crew
from tests.fleet.network import Network, has_namespaces
from tests.support.postgres import POSTGRES, Server
from tests.support.world import require, until

HAS_NAMESPACES = has_namespaces()


@pytest.fixture
def crew(world):
    require("PostgreSQL, and the right to make network namespaces", POSTGRES and HAS_NAMESPACES)
    with ExitStack() as stack:
        network = stack.enter_context(closing(Network()))
        server = stack.enter_context(closing(Server(network.servers.enter)))
        crew = Crew(world, server, server.new_database(), takeover=5)
        crew.network = network
        crew.configure(AUTO, gate="true")
        flags = ("--export-all", "--enable=receive-pack", "--reuseaddr", f"--base-path={crew.folder}")
        daemon = crew.git("--exec-path") + "/git-daemon"
        git = stack.enter_context(subprocess.Popen([*network.servers.enter, daemon, *flags]))
        stack.callback(git.kill)
        stack.callback(crew.close)
        for name in "abc":
            host, address = network.plug_in(name)
            url, remote = f"postgresql://flow@{address}/{crew.database}", f"git://{address}/remote.git"
            ask = [*host.enter, crew.bin / "git", "ls-remote", remote]
            until(lambda ask=ask: subprocess.run(ask, capture_output=True).returncode == 0)
            crew.host(name, url=url, remote=remote, enter=host.enter)
        yield crew


def test_no_task_is_lost_no_recorded_step_repeats_and_nothing_merges_twice(crew):
    held = {f"general {task}": [{"wait_for": f"task-{task}"}] for task in (1, 4, 5)}
    held |= {f"implementer {task}": [OWN_FILE | {"wait_for": f"task-{task}"}] for task in (2, 3, 6)}
    crew.script(implementer=[OWN_FILE], **held)
    crew.start(*crew.hosts.values())

    def lose(role, disaster):
        """A worker meets it with an agent at work, and another finishes the task."""
        task = crew.add()
        first = crew.until_called(role, task)
        disaster(first)
        assert crew.until_called(role, task, times=2) is not first
        assert crew.workers()[first.name]["state"] == "lost"
        crew.release(f"task-{task}")
        crew.until_waits(*["done"] * task)
        return first

    killed = lose("reviewer", lambda host: host.send(signal.SIGKILL))
    crew.start(killed)

    frozen = lose("implementer", lambda host: host.send(signal.SIGSTOP))
    frozen.send(signal.SIGCONT)
    crew.until_present(frozen)

    cut_off = lose("implementer", lambda host: crew.network.cable(host.name, "down"))
    crew.network.cable(cut_off.name, "up")
    crew.until_present(cut_off)

    crew.add(3)
    at_work = {crew.until_called(role, task) for role, task in (("reviewer", 4), ("reviewer", 5), ("implementer", 6))}
    crew.server.stop()
    for task in (4, 5, 6):
        crew.release(f"task-{task}")
    until(lambda: not any(host.is_running_anything() for host in at_work))
    time.sleep(crew.takeover + 1)  # The outage itself: long enough for every lease to lapse.
    crew.server.start()
    crew.until_waits(*["done"] * 6)

    runs = [(len(crew.where("implementer", task)), len(crew.where("reviewer", task))) for task in range(1, 7)]
    assert runs == [(1, 2), (2, 1), (2, 1), (1, 1), (1, 1), (1, 1)]
    assert crew.merges() == {f"task-{task}.txt": 1 for task in range(1, 7)}
    for task in range(1, 7):
        assert [len(crew.events(task, kind)) for kind in ("Implemented", "Reviewed", "Merged")] == [1, 1, 1]
        assert crew.on_hub("show", f"main:task-{task}.txt") == crew.where("implementer", task)[-1]
    crew.until(lambda: crew.sql("SELECT count(*) FROM subjects WHERE has_work") == [(0,)])
    kept = crew.on_hub("for-each-ref", "--format=%(objectname)", "refs/agent-flow/*/task-*/*").split()
    assert sorted(kept) == sorted(task["head"] for task in crew.do("status")["tasks"])
    assert crew.do("audit", "verify")["ok"]
    assert [host.process.poll() for host in crew.hosts.values()] == [None] * 3
    assert crew.fault_lines() == []
