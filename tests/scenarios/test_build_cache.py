"""Build caches pass from task to task, and only code that has landed has a part in them."""

import os

import pytest

from tests.support.world import rejecting

pytestmark = pytest.mark.one_machine
CACHED = "~/.cache/ccache/built"


def building(world, toml=""):
    """The gate notes the greetings that it finds in its cache, and adds its own."""
    note = f"echo $(cat greeting.txt): $(cat {CACHED} 2>/dev/null) >> {world.stage}/found"
    world.configure(toml, gate=f"{note}; mkdir -p ~/.cache/ccache; cat greeting.txt >> {CACHED}")


def task(world, greeting, **files):
    world.script(implementer=[{"write": {"greeting.txt": f"{greeting}\n", **files}}])
    return world.run()["id"]


def gate_runs(world):
    return (world.stage / "found").read_text().splitlines()


def test_a_merge_refreshes_the_cache_with_no_second_gate_run(world):
    building(world)

    world.do("approve", task(world, "one"))
    world.commit({"other.txt": "by hand\n"})
    world.do("approve", task(world, "two"))
    task(world, "three")

    assert gate_runs(world) == ["one:", "two: one", "three: one two"]


def test_without_a_merge_one_run_on_the_base_fills_the_cache_and_no_unmerged_change_does(world):
    building(world)

    for greeting in ("one", "two", "three"):
        task(world, greeting)

    assert gate_runs(world) == ["one:", "hi:", "two: hi", "three: hi"]


def test_a_cache_that_no_merge_has_refreshed_for_a_week_is_refreshed_from_the_base(world):
    building(world)
    world.do("approve", task(world, "one"))
    task(world, "two")
    os.utime(world.state / "builds/shared", (0, 0))

    task(world, "three")

    assert gate_runs(world)[2:] == ["one: one", "three: one one"]


def test_the_implementer_gets_a_copy_and_neither_it_nor_a_rejected_round_reaches_the_cache(world):
    building(world)
    world.do("approve", task(world, "one"))
    poison = {"write": {"greeting.txt": "rejected\n"}, "sh": f"cat {CACHED}; echo poison > {CACHED}"}
    world.script(**{"implementer 2": [poison, {"write": {"greeting.txt": "two\n"}}], "general 2": [rejecting(), {}]})
    world.do("approve", world.run()["id"])

    task(world, "three")

    assert world.calls("implementer")[1].output == "one\n"
    assert gate_runs(world) == ["one:", "rejected: one", "two: one", "three: one two"]


def test_a_merge_onto_a_newer_base_gets_the_cache_and_its_run_is_the_one_that_is_shared(world):
    building(world)
    world.do("approve", task(world, "one"))
    second = task(world, "two")
    world.commit({"other.txt": "by hand\n"})
    world.do("approve", second)

    task(world, "three")

    assert gate_runs(world) == ["one:", "two: one", "two: one", "three: one two"]


def test_a_task_or_a_review_on_an_unmerged_branch_fills_nothing(world):
    building(world)
    world.commit({"agent-flow.toml": (world.repo / "agent-flow.toml").read_text()})
    task(world, "one")
    world.git("branch", "stacked", "agent/task-1")

    world.script(implementer=[{"write": {"greeting.txt": "two\n"}}])
    world.do("run", "Go on from there", "--base", "stacked")
    world.git("checkout", "-q", "agent/task-2")
    world.flow("review", "--base", "stacked", "--evidence")

    assert gate_runs(world)[:3] == ["one:", "two:", "two:"]
    assert not (world.state / "builds/shared").exists()


def test_gc_removes_the_cache_once_it_is_old_or_when_asked(world):
    building(world)
    task(world, "one")
    world.do("gc")
    assert (world.state / "builds").exists()

    world.do("gc", "--all")

    assert not (world.state / "builds").exists()


def test_a_project_with_no_cache_keeps_nothing(world):
    world.configure(gate=f"echo >> {world.stage}/found")

    world.do("approve", task(world, "one"))
    task(world, "two")

    assert len(gate_runs(world)) == 2
    assert list(world.state.glob("*builds*")) == []
