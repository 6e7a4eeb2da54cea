"""`--base`: a task for another branch than the usual one, as for a backport."""

import pytest

RELEASE = "release/1.0"


def branch_off(world, **config):
    """A release branch, with a config of its own if one is given. The usual base's gate is `test -f greeting.txt`."""
    world.git("switch", "-qc", RELEASE)
    world.commit({"version.txt": "1.0\n"})
    if config:
        world.configure(**config)
        world.commit({"agent-flow.toml": (world.repo / "agent-flow.toml").read_text()})
        world.commit({".agent-flow-roles/implementer.md": "Keep to the old API.\n"})
    if world.remote:
        world.git("push", "-q", str(world.remote), RELEASE)
    world.git("switch", "-q", "main")
    world.configure('base = "main"', gate="test -f greeting.txt")
    world.commit({"agent-flow.toml": (world.repo / "agent-flow.toml").read_text()})


def test_a_backport_is_judged_by_its_own_branch_and_lands_there(world):
    branch_off(world, gate="test -f version.txt", reviewers=("keeper",), toml="[planner]")
    world.do("add", "Improve the greeting")
    world.do("add", "Improve the old greeting", "--base", RELEASE, "--after", 1)
    world.do("resume", 1)
    on_main = world.do("approve", 1)["merged"]
    if world.remote:
        world.git("branch", "-D", RELEASE)  # A worker's clone need not have it.

    assert world.do("resume", 2)["base_branch"] == RELEASE
    merged = world.do("approve", 2)["merged"]

    assert [call.name for call in world.calls("reviewer")] == ["general", "keeper"]
    assert ["Keep to the old API" in call.prompt for call in world.calls("implementer")] == [False, True]
    assert [call.context["task"] for call in world.calls("planner")] == [2]
    where = ("-C", str(world.remote or world.repo))
    assert world.git(*where, "rev-parse", "main", RELEASE).split() == [on_main, merged]
    assert RELEASE in world.flow("status").out


@pytest.mark.one_machine
def test_a_branch_from_before_the_config_has_the_usual_bases_rules_and_is_never_swapped_for_it(world):
    branch_off(world)
    task = world.do("run", "Improve the old greeting", "--base", RELEASE)
    assert [gate["name"] for gate in task["gates"]] == ["tests"]

    main = world.git("rev-parse", "main")
    world.git("branch", "-D", RELEASE)

    assert f'no branch "{RELEASE}"' in world.do("approve", 1, code=1)["error"]["message"]
    assert world.git("rev-parse", "main") == main


@pytest.mark.parametrize(
    ("typed", "problem"),
    [("nowhere", 'no branch "nowhere"'), ("main~1", "not the name"), ("", "not the name"), ("agent/task-1", "--after")],
)
def test_what_is_no_base_is_refused_and_nothing_is_queued(world, typed, problem):
    error = world.do("add", "Improve the greeting", "--base", typed, code=2)["error"]

    assert error["code"] == "no_base"
    assert problem in error["message"]
    assert world.do("status")["tasks"] == []
