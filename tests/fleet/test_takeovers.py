"""What becomes of a step when its worker stops, comes back, or wakes too late."""

import signal

import pytest

from orchestrator.actions import tasks
from orchestrator.bootstrap import open_project
from tests.fleet.crew import OWN_FILE
from tests.support.world import until


def hold_pushes_to_the_base(crew, host):
    """Its git stops just before such a push, when all of agent-flow's own checks are behind it."""
    git, marks = host.bin / "git", crew.stage / host.name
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


def test_the_remote_refuses_the_merge_of_a_worker_that_wakes_after_a_takeover(hasty_crew):
    crew = hasty_crew
    crew.run()
    before, hosts = crew.on_hub("rev-parse", "main"), [crew.host("a"), crew.host("b")]
    for host in hosts:
        hold_pushes_to_the_base(crew, host)
    crew.start(*hosts)
    approving = crew.spawn("approve", "1")
    frozen = until(lambda: next((host for host in hosts if (crew.stage / f"{host.name}.pushing").exists()), None))
    frozen.send(signal.SIGSTOP)
    (other,) = set(hosts) - {frozen}
    until((crew.stage / f"{other.name}.pushing").exists)

    crew.release(f"{frozen.name}.go")
    until((crew.stage / f"{frozen.name}.code").exists)
    assert (crew.stage / f"{frozen.name}.code").read_text() == "1\n"
    assert crew.on_hub("rev-parse", "main") == before

    frozen.send(signal.SIGCONT)
    crew.release(f"{other.name}.go")
    assert approving.wait() == 0
    assert crew.merges() == {"task-1.txt": 1}
    assert [merged["commit"] for merged in crew.events(1, "Merged")] == [crew.on_hub("rev-parse", "main")]


def test_a_merge_that_landed_without_being_recorded_is_found_by_the_next_host(hasty_crew):
    crew = hasty_crew
    crew.run()
    hold_pushes_to_the_base(crew, host := crew.host("a"))
    crew.start(host)
    approving = crew.spawn("approve", "1")
    until((crew.stage / "a.pushing").exists)
    approving.kill()
    host.send(signal.SIGKILL)
    crew.release("a.go")
    until((crew.stage / "a.code").exists)
    assert (crew.waits(), crew.merges()) == (["merge"], {"task-1.txt": 1})

    crew.start("b")
    crew.until_waits("done")
    assert crew.merges() == {"task-1.txt": 1}
    assert [merged["commit"] for merged in crew.events(1, "Merged")] == [crew.on_hub("rev-parse", "main")]


def test_a_worker_that_wakes_stops_its_agent_and_the_lost_run_makes_the_cost_unknown(hasty_crew):
    crew = hasty_crew
    crew.configure(harness="prices.run = 0.5")
    crew.script(implementer=[OWN_FILE | {"wait_for": "never"}, OWN_FILE])
    crew.start("a", "b")
    frozen = crew.until_called("implementer", crew.add())
    frozen.send(signal.SIGSTOP)
    crew.until_waits("approval")
    assert frozen.is_running_anything()
    recorded = crew.do("audit", "verify")["events"]

    frozen.send(signal.SIGCONT)
    until(lambda: not frozen.is_running_anything())
    crew.until_present(frozen)
    assert crew.do("audit", "verify")["events"] == recorded
    assert len(crew.on_hub("for-each-ref", "refs/agent-flow/*/task-1/*").splitlines()) == 1
    assert [run["usage"]["unpriced_runs"] for run in crew.events(1, "AgentRan")] == [1, 0, 0]
    assert crew.do("show", 1)["cost_usd"] is None


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM], ids=lambda number: number.name)
def test_a_worker_that_is_restarted_rejoins_its_agent(crew, ending):
    crew.script(implementer=[OWN_FILE | {"wait_for": "go"}])
    (host,) = crew.start("a")
    crew.until_called("implementer", crew.add())
    host.send(ending)
    assert crew.workers()["a"]["tasks"] == [1]
    assert host.is_running_anything()

    crew.start(host)
    crew.release("go")
    crew.until_waits("approval")
    assert crew.where("implementer", 1) == ["a"]


def test_after_ctrl_c_another_host_goes_on_at_once_with_the_unfinished_work(crew):
    half = {"write": {"half.txt": "begun\n"}, "wait_for": "never"}
    crew.script(implementer=[half, OWN_FILE | {"sh": "cat half.txt"}])
    crew.start(crew.host("leader", "slots = 0"))
    (first,) = crew.start("a")
    crew.until_called("implementer", crew.add())
    crew.start("b")
    first.send(signal.SIGINT)
    assert (first.process.returncode, first.is_running_anything(), set(crew.workers())) == (0, False, {"leader", "b"})

    crew.until_waits("approval")
    assert [(call.env["WHERE"], call.output) for call in crew.calls("implementer")] == [("a", ""), ("b", "begun\n")]
    assert "+begun" in crew.flow("diff", 1).out


@pytest.mark.thorough
def test_a_checkout_that_the_work_has_left_is_not_used_when_it_comes_back(crew):
    crew.script(implementer=[{"write": {}, "sh": "echo $WHERE >> rounds.txt"}])
    crew.add()
    for name in "aba":
        host = crew.hosts.get(name) or crew.host(name)
        assert host.start("--until-idle").process.wait() == 0
        assert crew.waits() == ["approval"]
        crew.do("rework", 1, "-m", "Once more")
    assert crew.flow("diff", 1).out.endswith("+a\n+b\n+a\n")


@pytest.mark.thorough
def test_a_takeover_that_fails_still_shuts_the_old_merge_out(hasty_crew):
    crew = hasty_crew
    crew.run()
    before = crew.on_hub("rev-parse", "main")
    hold_pushes_to_the_base(crew, frozen := crew.host("a"))
    crew.start(frozen)
    approving = crew.spawn("approve", "1")
    until((crew.stage / "a.pushing").exists)
    frozen.send(signal.SIGSTOP)
    approving.kill()

    git = crew.host("b").bin / "git"
    real = git.resolve()
    git.unlink()
    git.write_text(f'#!/bin/sh\ncase "$*" in *commit-tree*) exit 1;; esac\nexec {real} "$@"\n')
    git.chmod(0o755)
    crew.start(crew.hosts["b"])
    crew.until_waits("approval")
    crew.release("a.go")
    until((crew.stage / "a.code").exists)

    assert crew.on_hub("rev-parse", "main") == before


@pytest.mark.thorough
def test_a_command_takes_over_a_dead_workers_step_only_once_it_has_lapsed(hasty_crew):
    crew = hasty_crew
    crew.script(implementer=[OWN_FILE | {"wait_for": "never"}, OWN_FILE])
    (host,) = crew.start("a")
    crew.until_called("implementer", crew.add())
    host.send(signal.SIGTERM)
    crew.sql("UPDATE placements SET seen_at = seen_at + 3600")
    assert crew.do("resume", 1, code=3)["waiting_for"] == "worker"

    crew.sql("UPDATE placements SET seen_at = 0")
    assert crew.do("resume", 1)["waiting_for"] == "approval"
    assert crew.where("implementer", 1) == ["a", None]


@pytest.mark.thorough
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM], ids=lambda number: number.name)
def test_a_worker_can_be_stopped_while_the_database_is_away(crew, postgres, ending):
    crew.script(implementer=[OWN_FILE | {"wait_for": "go"}])
    (host,) = crew.start("a")
    crew.until_called("implementer", crew.add())
    postgres.stop()
    try:
        until(lambda: "cannot go on" in host.log)
        host.send(ending)
    finally:
        postgres.start()

    assert (host.process.returncode, host.is_running_anything()) == (0, ending == signal.SIGTERM)


def test_a_worker_that_comes_back_counts_the_run_of_a_task_that_was_cancelled_meanwhile(hasty_crew):
    crew = hasty_crew
    crew.script(implementer=[OWN_FILE | {"wait_for": "go"}])
    (host,) = crew.start("a")
    crew.until_called("implementer", crew.add())
    host.send(signal.SIGTERM)
    project = open_project(crew.repo)
    tasks.cancel(project, 1)
    crew.start("b")
    crew.until(lambda: not project.store.with_work())

    crew.start(host)

    assert [run["role"] for run in crew.until(lambda: crew.events(1, "AgentRan"))] == ["implementer"]
    assert not host.is_running_anything()
