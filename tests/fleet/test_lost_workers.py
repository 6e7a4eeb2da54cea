"""What becomes of a step when its worker stops, comes back, or wakes too late."""

import signal

import pytest

from orchestrator.actions import tasks
from orchestrator.bootstrap import open_project
from tests.fleet.cluster import OWN_FILE
from tests.support.world import until


def hold_pushes_to_the_base(cluster, host):
    """Its git stops just before such a push, when all of agent-flow's own checks are behind it."""
    git, marks = host.bin / "git", cluster.stage / host.name
    real = git.resolve()
    git.unlink()
    git.write_text(
        f"""#!/bin/sh
case "$*" in *push*:refs/heads/main*) ;; *) exec {real} "$@";; esac
touch {marks}.pushing
until [ -e {marks}.go ]; do sleep 0.05; done
{real} "$@"; code=$?
echo $code > {marks}.new; mv {marks}.new {marks}.code; exit $code
"""
    )
    git.chmod(0o755)


def test_the_remote_refuses_the_merge_of_a_worker_that_wakes_after_a_takeover(quick_takeover_cluster):
    cluster = quick_takeover_cluster
    cluster.run()
    before, hosts = cluster.on_remote("rev-parse", "main"), [cluster.host("a"), cluster.host("b")]
    for host in hosts:
        hold_pushes_to_the_base(cluster, host)
    cluster.start(*hosts)
    approving = cluster.spawn("approve", "1")
    frozen = until(lambda: next((host for host in hosts if (cluster.stage / f"{host.name}.pushing").exists()), None))
    frozen.send(signal.SIGSTOP)
    (other,) = set(hosts) - {frozen}
    until((cluster.stage / f"{other.name}.pushing").exists)

    cluster.release(f"{frozen.name}.go")
    until((cluster.stage / f"{frozen.name}.code").exists)
    assert (cluster.stage / f"{frozen.name}.code").read_text() == "1\n"
    assert cluster.on_remote("rev-parse", "main") == before

    frozen.send(signal.SIGCONT)
    cluster.release(f"{other.name}.go")
    assert approving.wait() == 0
    assert cluster.merges() == {"task-1.txt": 1}
    assert [merged["commit"] for merged in cluster.events(1, "Merged")] == [cluster.on_remote("rev-parse", "main")]


def test_a_merge_that_landed_without_being_recorded_is_found_by_the_next_host(quick_takeover_cluster):
    cluster = quick_takeover_cluster
    cluster.run()
    hold_pushes_to_the_base(cluster, host := cluster.host("a"))
    cluster.start(host)
    approving = cluster.spawn("approve", "1")
    until((cluster.stage / "a.pushing").exists)
    approving.kill()
    host.send(signal.SIGKILL)
    cluster.release("a.go")
    until((cluster.stage / "a.code").exists)
    assert (cluster.waits(), cluster.merges()) == (["merge"], {"task-1.txt": 1})

    cluster.start("b")
    cluster.until_waits("done")
    assert cluster.merges() == {"task-1.txt": 1}
    assert [merged["commit"] for merged in cluster.events(1, "Merged")] == [cluster.on_remote("rev-parse", "main")]


@pytest.mark.thorough
def test_a_worker_that_wakes_stops_its_agent_and_the_lost_run_makes_the_cost_unknown(quick_takeover_cluster):
    cluster = quick_takeover_cluster
    cluster.configure(harness="prices.run = 0.5")
    cluster.script(implementer=[OWN_FILE | {"wait_for": "never"}, OWN_FILE])
    cluster.start("a", "b")
    frozen = cluster.until_called("implementer", cluster.add())
    frozen.send(signal.SIGSTOP)
    cluster.until_waits("approval")
    assert frozen.is_running_anything()
    recorded = cluster.do("audit", "verify")["events"]

    frozen.send(signal.SIGCONT)
    until(lambda: not frozen.is_running_anything())
    cluster.until_present(frozen)
    assert cluster.do("audit", "verify")["events"] == recorded
    assert len(cluster.on_remote("for-each-ref", "refs/agent-flow/*/task-1/*").splitlines()) == 1
    assert [run["usage"]["unpriced_runs"] for run in cluster.events(1, "AgentRan")] == [1, 0, 0]
    assert cluster.do("show", 1)["cost_usd"] is None


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM], ids=lambda number: number.name)
def test_a_worker_that_is_restarted_rejoins_its_agent(cluster, ending):
    cluster.script(implementer=[OWN_FILE | {"wait_for": "go"}])
    (host,) = cluster.start("a")
    cluster.until_called("implementer", cluster.add())
    host.send(ending)
    assert cluster.workers()["a"]["tasks"] == [1]
    assert host.is_running_anything()

    cluster.start(host)
    cluster.release("go")
    cluster.until_waits("approval")
    assert cluster.where("implementer", 1) == ["a"]


@pytest.mark.thorough
def test_after_ctrl_c_another_host_goes_on_at_once_with_the_unfinished_work(cluster):
    half = {"write": {"half.txt": "begun\n"}, "wait_for": "never"}
    cluster.script(implementer=[half, OWN_FILE | {"sh": "cat half.txt"}])
    cluster.start(cluster.host("leader", "slots = 0"))
    (first,) = cluster.start("a")
    cluster.until_called("implementer", cluster.add())
    cluster.start("b")
    first.send(signal.SIGINT)
    assert (first.process.returncode, first.is_running_anything(), set(cluster.workers())) == (
        0,
        False,
        {"leader", "b"},
    )

    cluster.until_waits("approval")
    assert [(call.env["WHERE"], call.output) for call in cluster.calls("implementer")] == [("a", ""), ("b", "begun\n")]
    assert "+begun" in cluster.flow("diff", 1).out


@pytest.mark.thorough
def test_a_checkout_that_the_work_has_left_is_not_used_when_it_comes_back(cluster):
    cluster.script(implementer=[{"write": {}, "sh": "echo $WHERE >> rounds.txt"}])
    cluster.add()
    for name in "aba":
        host = cluster.hosts.get(name) or cluster.host(name)
        assert host.start("--until-idle").process.wait() == 0
        assert cluster.waits() == ["approval"]
        cluster.do("rework", 1, "-m", "Once more")
    assert cluster.flow("diff", 1).out.endswith("+a\n+b\n+a\n")


@pytest.mark.thorough
def test_a_takeover_that_fails_still_shuts_the_old_merge_out(quick_takeover_cluster):
    cluster = quick_takeover_cluster
    cluster.run()
    before = cluster.on_remote("rev-parse", "main")
    hold_pushes_to_the_base(cluster, frozen := cluster.host("a"))
    cluster.start(frozen)
    approving = cluster.spawn("approve", "1")
    until((cluster.stage / "a.pushing").exists)
    frozen.send(signal.SIGSTOP)
    approving.kill()

    git = cluster.host("b").bin / "git"
    real = git.resolve()
    git.unlink()
    git.write_text(f'#!/bin/sh\ncase "$*" in *commit-tree*) exit 1;; esac\nexec {real} "$@"\n')
    git.chmod(0o755)
    cluster.start(cluster.hosts["b"])
    cluster.until_waits("approval")
    cluster.release("a.go")
    until((cluster.stage / "a.code").exists)

    assert cluster.on_remote("rev-parse", "main") == before


@pytest.mark.thorough
def test_a_command_takes_over_a_dead_workers_step_only_once_it_has_lapsed(quick_takeover_cluster):
    cluster = quick_takeover_cluster
    cluster.script(implementer=[OWN_FILE | {"wait_for": "never"}, OWN_FILE])
    (host,) = cluster.start("a")
    cluster.until_called("implementer", cluster.add())
    host.send(signal.SIGTERM)
    cluster.sql("UPDATE placements SET seen_at = seen_at + 3600")
    assert cluster.do("resume", 1, code=3)["waiting_for"] == "worker"

    cluster.sql("UPDATE placements SET seen_at = 0")
    assert cluster.do("resume", 1)["waiting_for"] == "approval"
    assert cluster.where("implementer", 1) == ["a", None]


@pytest.mark.thorough
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM], ids=lambda number: number.name)
def test_a_worker_can_be_stopped_while_the_database_is_away(cluster, postgres, ending):
    cluster.script(implementer=[OWN_FILE | {"wait_for": "go"}])
    (host,) = cluster.start("a")
    cluster.until_called("implementer", cluster.add())
    postgres.stop()
    try:
        until(lambda: "cannot go on" in host.log)
        host.send(ending)
    finally:
        postgres.start()

    assert (host.process.returncode, host.is_running_anything()) == (0, ending == signal.SIGTERM)


@pytest.mark.thorough
def test_a_worker_that_comes_back_counts_the_run_of_a_task_that_was_cancelled_meanwhile(quick_takeover_cluster):
    cluster = quick_takeover_cluster
    cluster.script(implementer=[OWN_FILE | {"wait_for": "go"}])
    (host,) = cluster.start("a")
    cluster.until_called("implementer", cluster.add())
    host.send(signal.SIGTERM)
    project = open_project(cluster.repo)
    tasks.cancel(project, 1)
    cluster.start("b")
    cluster.until(lambda: not project.store.with_work())

    cluster.start(host)

    assert [run["role"] for run in cluster.until(lambda: cluster.events(1, "AgentRan"))] == ["implementer"]
    assert not host.is_running_anything()
