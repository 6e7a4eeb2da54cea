"""What becomes of a step when its worker stops, comes back, or wakes too late."""

import signal

import pytest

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
    (first,) = crew.start("a")
    crew.until_called("implementer", crew.add())
    first.send(signal.SIGINT)
    assert (first.process.returncode, first.is_running_anything(), crew.workers()) == (0, False, {})

    crew.start("b")
    crew.until_waits("approval")
    assert [(call.env["WHERE"], call.output) for call in crew.calls("implementer")] == [("a", ""), ("b", "begun\n")]
    assert "+begun" in crew.flow("diff", 1).out


def test_a_checkout_that_the_work_has_left_is_not_used_when_it_comes_back(crew):
    crew.script(implementer=[{"write": {}, "sh": "echo $WHERE >> rounds.txt"}])
    crew.add()
    for name in "aba":
        host = crew.hosts.get(name) or crew.host(name)
        assert host.start("--until-idle").process.wait() == 0
        assert crew.waits() == ["approval"]
        crew.do("rework", 1, "-m", "Once more")
    assert crew.flow("diff", 1).out.endswith("+a\n+b\n+a\n")
