"""Where steps go, what holds across the fleet, and what every host can read."""

import json
import shutil
import sys
from pathlib import Path

import pytest

from tests.fleet.cluster import AUTO, OWN_FILE
from tests.support.world import AGENT, PYTHON, blocker, rejecting, until


def install_special_agent(cluster, host):
    program = host.bin / "special-agent"
    program.write_text(f"#!/bin/sh\nexec {PYTHON} -IS {AGENT} {cluster.stage}\n")
    program.chmod(0o755)
    with host.config.open("a") as config:
        config.write(f'[sandbox]\nread = ["{sys.base_prefix}", "{AGENT}"]\n')


@pytest.mark.thorough
def test_steps_go_to_the_harness_and_then_to_the_checkout_and_any_host_can_read_them(cluster):
    special = '[harnesses.special]\nargv = ["special-agent"]\n[implementer]\nharness = "scripted"'
    cluster.configure(special, reviewers=['name = "general"\nharness = "special"'], gate="echo the gate ran")
    cluster.script(implementer=[{}], general=[rejecting(), {}])
    cluster.start("plain")
    cluster.add()
    cluster.until_waits("worker")
    assert "no worker can run special" in cluster.flow("show", 1).out

    install_special_agent(cluster, equipped := cluster.host("equipped"))
    cluster.start(equipped)
    cluster.until_waits("approval")
    assert (cluster.where("implementer", 1), cluster.where("reviewer", 1)) == (["plain"] * 2, ["equipped"] * 2)
    assert {name: (worker["harnesses"], worker["leads"]) for name, worker in cluster.workers().items()} == {
        "equipped": (["special", "scripted"], False),
        "plain": (["scripted"], True),
    }
    assert "idle; leads; 4 slots, scripted" in cluster.flow("status").out

    task = cluster.do("show", 1)
    assert cluster.git("rev-parse", task["branch"]) == task["head"]
    assert "+hello, round 2" in cluster.flow("diff", 1).out
    assert json.loads((cluster.repo / ".agent-flow/artifacts/task-1/review-r2.json").read_text())
    logs = cluster.do("logs", 1)
    assert {"implementer", "gates", "reviewer general"} <= {entry["who"] for entry in logs["entries"]}
    assert [path.read_text() for path in Path(logs["raw"]).glob("*/*gate*/stdout")] == ["the gate ran\n"] * 2

    assert cluster.do("approve", 1)["status"] == "done"
    assert cluster.on_remote("show", "main:greeting.txt") == "hello, round 2"


@pytest.mark.thorough
def test_tests_that_a_tester_wrote_on_one_host_and_a_findings_script_run_on_another(cluster):
    special = '[harnesses.special]\nargv = ["special-agent"]\n[implementer]\nharness = "scripted"'
    roles = f'{special}\n[reviewer]\nharness = "scripted"\n[tester]\nharness = "special"\n[evidence]'
    cluster.configure(roles, gate='for test in tests/*.sh; do test ! -e "$test" || sh "$test" || exit 1; done')
    finding = blocker(repro={"run": "! grep 'round 1' greeting.txt", "shows": "round 1"})
    hidden = {"write": {"tests/hidden.sh": "grep hello greeting.txt\n"}, "wait_for": "go"}
    cluster.script(implementer=[{}], tester=[hidden], general=[rejecting(finding), {}])
    cluster.start("plain")
    cluster.until_called("implementer", cluster.add())
    install_special_agent(cluster, equipped := cluster.host("equipped"))
    cluster.start(equipped)
    cluster.release("go")

    cluster.until_waits("approval")

    task = cluster.do("show", 1)
    assert (cluster.where("tester", 1), cluster.where("implementer", 1)) == (["equipped"], ["plain"] * 2)
    assert task["evidence"]["independent"] == "passed"
    assert task["findings"][0]["repro"]["outcome"] == "fixed"


@pytest.mark.thorough
def test_limits_pauses_and_budgets_hold_across_workers(cluster):
    cluster.configure("[limits]\nparallel = 3\n[budget]\nday_usd = 4", harness="parallel = 2\nprices.run = 1")
    cluster.script(implementer=[OWN_FILE | {"wait_for": "go"}])
    cluster.do("pause")
    cluster.start("a", "b", "c")
    cluster.add(4)
    cluster.until_waits(*["operator"] * 4)
    assert cluster.calls() == []

    cluster.do("unpause")
    hosts = {cluster.until_called("implementer", task) for task in (1, 2)}
    cluster.until_waits("in_progress", "in_progress", "queued", "queued")
    assert len(hosts) == len(cluster.calls()) == 2

    cluster.release("go")
    cluster.until(
        lambda: set(cluster.waits()) <= {"approval", "budget"} and not any(map(is_busy, cluster.workers().values()))
    )
    assert len(cluster.calls()) == cluster.do("status")["today"]["known_cost_usd"] == 4


def is_busy(worker):
    return bool(worker["tasks"])


def test_workers_merge_one_at_a_time_keep_to_their_slots_and_leave_when_all_is_done(cluster):
    alone = f"mkdir {cluster.stage}/merging && sleep 0.2 && rm -r {cluster.stage}/merging"
    cluster.configure(AUTO, gate=f'[ "$(ls task-* | grep -c .)" = 1 ] || {{ {alone}; }}')
    cluster.script(implementer=[OWN_FILE | {"wait_for": "go"}])
    hosts = [cluster.host(name, "slots = 2") for name in "ab"]
    cluster.add(4)
    for host in hosts:
        host.start("--until-idle")
    until(lambda: len(cluster.calls()) == 4)
    assert sorted(call.env["WHERE"] for call in cluster.calls()) == list("aabb")

    cluster.release("go")
    assert [host.process.wait() for host in hosts] == [0, 0]
    assert (cluster.waits(), cluster.workers()) == (["done"] * 4, {})
    assert cluster.merges() == {f"task-{task}.txt": 1 for task in range(1, 5)}
    assert cluster.sql("SELECT count(*) FROM placements") == [(0,)]


def test_cancel_stops_an_agent_on_another_host_and_its_work_is_kept_on_the_remote(cluster):
    cluster.script(implementer=[{"write": {"half.txt": "begun\n"}, "wait_for": "never"}])
    (host,) = cluster.start("a")
    cluster.until_called("implementer", cluster.add())
    assert cluster.do("cancel", 1)["status"] == "cancelled"
    assert not host.is_running_anything()
    kept = cluster.on_remote("for-each-ref", "--format=%(refname)", "refs/agent-flow/*/task-1/unfinished-*").split()
    assert {cluster.on_remote("show", f"{ref}:half.txt") for ref in kept} == {"begun"}


@pytest.mark.thorough
def test_work_passes_between_a_worker_and_the_operators_hands(cluster):
    cluster.start("a")
    task = cluster.run()
    cluster.do("diff", 1)
    cluster.git("switch", "-q", task["branch"])
    stray = cluster.commit({"stray.txt": "mine\n"})
    cluster.git("switch", "-q", "main")
    assert cluster.do("approve", 1, code=1)["error"]["code"] == "commits_by_hand"

    folder = cluster.do("take", 1)["checkout"]
    cluster.git("-C", folder, "merge", "-q", stray)
    cluster.do("handback", 1)
    cluster.until_waits("approval")
    cluster.do("approve", 1)
    assert cluster.on_remote("ls-tree", "--name-only", "main", "stray.txt", "task-1.txt").split() == [
        "stray.txt",
        "task-1.txt",
    ]


def test_a_worker_uses_the_config_of_the_remotes_base_and_waits_out_its_absence(cluster):
    cluster.script(implementer=[OWN_FILE | {"wait_for": "go"}])
    cluster.start("a")
    cluster.configure("[evidence]", gate="echo pushed after the worker began")
    cluster.until_called("implementer", cluster.add())
    away = shutil.move(cluster.remote, cluster.folder / "away")
    cluster.release("go")
    cluster.until_waits("forge")
    assert "Cannot reach the remote origin" in cluster.flow("show", 1).out

    shutil.move(away, cluster.remote)
    cluster.until_waits("approval")
    assert [gate["outcome"] for checked in cluster.events(1, "Checked") for gate in checked["gates"]] == ["passed"]
    assert [event["evidence"]["tests"] for event in cluster.events(1, "EvidenceGathered")] == ["none"]
    assert cluster.where("implementer", 1) == ["a"]


def test_a_worker_that_joins_leaves_a_running_command_its_step_and_takes_the_rest(cluster):
    cluster.script(implementer=[OWN_FILE | {"wait_for": "go"}])
    running = cluster.spawn("run", "Add a file")
    cluster.until_called("implementer", 1)
    cluster.start("a")
    cluster.release("go")
    assert running.wait() == 0
    assert (cluster.where("implementer", 1), cluster.where("reviewer", 1), cluster.waits()) == (
        [None],
        ["a"],
        ["approval"],
    )
