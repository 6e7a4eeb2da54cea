"""Where steps go, what holds across the fleet, and what every host can read."""

import json
import shutil
import sys
from pathlib import Path

from tests.fleet.crew import AUTO, OWN_FILE
from tests.support.world import AGENT, PYTHON, rejecting, until


def install_special_agent(crew, host):
    program = host.bin / "special-agent"
    program.write_text(f"#!/bin/sh\nexec {PYTHON} -IS {AGENT} {crew.stage}\n")
    program.chmod(0o755)
    with host.config.open("a") as config:
        config.write(f'[sandbox]\nread = ["{sys.base_prefix}", "{AGENT}"]\n')


def test_steps_go_to_the_harness_and_then_to_the_checkout_and_any_host_can_read_them(crew):
    special = '[harnesses.special]\nargv = ["special-agent"]\n[implementer]\nharness = "scripted"'
    crew.configure(special, reviewers=['name = "general"\nharness = "special"'], gate="echo the gate ran")
    crew.script(implementer=[{}], general=[rejecting(), {}])
    crew.start("plain")
    crew.add()
    crew.until_waits("worker")
    assert "no worker can run special" in crew.flow("show", 1).out

    install_special_agent(crew, equipped := crew.host("equipped"))
    crew.start(equipped)
    crew.until_waits("approval")
    assert (crew.where("implementer", 1), crew.where("reviewer", 1)) == (["plain"] * 2, ["equipped"] * 2)
    assert {name: (worker["harnesses"], worker["leads"]) for name, worker in crew.workers().items()} == {
        "equipped": (["special", "scripted"], False),
        "plain": (["scripted"], True),
    }
    assert "idle; leads; 4 slots, scripted" in crew.flow("status").out

    task = crew.do("show", 1)
    assert crew.git("rev-parse", task["branch"]) == task["head"]
    assert "+hello, round 2" in crew.flow("diff", 1).out
    assert json.loads((crew.repo / ".agent-flow/artifacts/task-1/review-r2.json").read_text())
    logs = crew.do("logs", 1)
    assert {"implementer", "gates", "reviewer general"} <= {entry["who"] for entry in logs["entries"]}
    assert [path.read_text() for path in Path(logs["raw"]).glob("*/*gate*/stdout")] == ["the gate ran\n"] * 2

    assert crew.do("approve", 1)["status"] == "done"
    assert crew.on_hub("show", "main:greeting.txt") == "hello, round 2"


def test_limits_pauses_and_budgets_hold_across_workers(crew):
    crew.configure("[limits]\nparallel = 3\n[budget]\nday_usd = 4", harness="parallel = 2\nprices.run = 1")
    crew.script(implementer=[OWN_FILE | {"wait_for": "go"}])
    crew.do("pause")
    crew.start("a", "b", "c")
    crew.add(4)
    crew.until_waits(*["operator"] * 4)
    assert crew.calls() == []

    crew.do("unpause")
    hosts = {crew.until_called("implementer", task) for task in (1, 2)}
    crew.until_waits("in_progress", "in_progress", "queued", "queued")
    assert len(hosts) == len(crew.calls()) == 2

    crew.release("go")
    crew.until(lambda: set(crew.waits()) <= {"approval", "budget"} and not any(map(is_busy, crew.workers().values())))
    assert len(crew.calls()) == crew.do("status")["today"]["known_cost_usd"] == 4


def is_busy(worker):
    return bool(worker["tasks"])


def test_workers_merge_one_at_a_time_keep_to_their_slots_and_leave_when_all_is_done(crew):
    alone = f"mkdir {crew.stage}/merging && sleep 0.2 && rm -r {crew.stage}/merging"
    crew.configure(AUTO, gate=f'[ "$(ls task-* | grep -c .)" = 1 ] || {{ {alone}; }}')
    crew.script(implementer=[OWN_FILE | {"wait_for": "go"}])
    hosts = [crew.host(name, "slots = 2") for name in "ab"]
    crew.add(4)
    for host in hosts:
        host.start("--until-idle")
    until(lambda: len(crew.calls()) == 4)
    assert sorted(call.env["WHERE"] for call in crew.calls()) == list("aabb")

    crew.release("go")
    assert [host.process.wait() for host in hosts] == [0, 0]
    assert (crew.waits(), crew.workers()) == (["done"] * 4, {})
    assert crew.merges() == {f"task-{task}.txt": 1 for task in range(1, 5)}
    assert crew.sql("SELECT count(*) FROM placements") == [(0,)]


def test_cancel_stops_an_agent_on_another_host_and_its_work_is_kept_on_the_remote(crew):
    crew.script(implementer=[{"write": {"half.txt": "begun\n"}, "wait_for": "never"}])
    (host,) = crew.start("a")
    crew.until_called("implementer", crew.add())
    assert crew.do("cancel", 1)["status"] == "cancelled"
    assert not host.is_running_anything()
    kept = crew.on_hub("for-each-ref", "--format=%(refname)", "refs/agent-flow/*/task-1/unfinished-*").split()
    assert {crew.on_hub("show", f"{ref}:half.txt") for ref in kept} == {"begun"}


def test_work_passes_between_a_worker_and_the_operators_hands(crew):
    crew.start("a")
    task = crew.run()
    crew.do("diff", 1)
    crew.git("switch", "-q", task["branch"])
    stray = crew.commit({"stray.txt": "mine\n"})
    crew.git("switch", "-q", "main")
    assert crew.do("approve", 1, code=1)["error"]["code"] == "commits_by_hand"

    folder = crew.do("take", 1)["checkout"]
    crew.git("-C", folder, "merge", "-q", stray)
    crew.do("handback", 1)
    crew.until_waits("approval")
    crew.do("approve", 1)
    assert crew.on_hub("ls-tree", "--name-only", "main", "stray.txt", "task-1.txt").split() == [
        "stray.txt",
        "task-1.txt",
    ]


def test_a_worker_uses_the_config_of_the_remotes_base_and_waits_out_its_absence(crew):
    crew.script(implementer=[OWN_FILE | {"wait_for": "go"}])
    crew.start("a")
    crew.configure(gate="echo pushed after the worker began")
    crew.until_called("implementer", crew.add())
    away = shutil.move(crew.remote, crew.folder / "away")
    crew.release("go")
    crew.until_waits("forge")
    assert "Cannot reach the remote origin" in crew.flow("show", 1).out

    shutil.move(away, crew.remote)
    crew.until_waits("approval")
    assert [gate["outcome"] for checked in crew.events(1, "Checked") for gate in checked["gates"]] == ["passed"]
    assert crew.where("implementer", 1) == ["a"]


def test_a_worker_that_joins_leaves_a_running_command_its_step_and_takes_the_rest(crew):
    crew.script(implementer=[OWN_FILE | {"wait_for": "go"}])
    running = crew.spawn("run", "Add a file")
    crew.until_called("implementer", 1)
    crew.start("a")
    crew.release("go")
    assert running.wait() == 0
    assert (crew.where("implementer", 1), crew.where("reviewer", 1), crew.waits()) == ([None], ["a"], ["approval"])
