"""A fleet merges into its remote. What that means for the remote, and for the clone that asks."""

import pytest

from tests.fleet.cluster import OWN_FILE


def test_a_merge_lands_on_the_remote_and_leaves_uncommitted_work_here_alone(cluster):
    cluster.run()
    before = cluster.git("rev-parse", "HEAD")
    cluster.write({"task-1.txt": "mine\n"})

    merged = cluster.do("approve", 1)["merged"]

    assert cluster.on_remote("rev-parse", "main") == merged
    assert (cluster.git("rev-parse", "HEAD"), (cluster.repo / "task-1.txt").read_text()) == (before, "mine\n")


def test_a_remote_that_refuses_the_merge_is_quoted_and_the_task_goes_on_waiting(cluster):
    cluster.run()
    hook = cluster.remote / "hooks/update"
    hook.write_text('#!/bin/sh\n[ "$1" != refs/heads/main ] || { echo main is protected; exit 1; }\n')
    hook.chmod(0o755)

    assert "main is protected" in cluster.do("approve", 1, code=1)["error"]["message"]
    assert cluster.waits() == ["approval"]
    hook.unlink()
    assert cluster.do("approve", 1)["status"] == "done"


def test_under_never_the_branch_is_pushed_and_somebody_elses_is_not_overwritten(cluster):
    cluster.configure('[merge]\npolicy = "never"')
    task = cluster.run()
    cluster.on_remote("branch", task["branch"], "main")
    assert "not this task's" in cluster.do("approve", 1, code=1)["error"]["message"]

    cluster.on_remote("branch", "-D", task["branch"])
    assert cluster.do("approve", 1)["merged"] is None
    assert cluster.on_remote("rev-parse", task["branch"]) == task["head"]


@pytest.mark.thorough
def test_a_shallow_clone_can_be_a_worker(cluster):
    cluster.run()
    cluster.commit({"other.txt": "two\n"})
    cluster.script(implementer=[OWN_FILE | {"sh": "echo again >> task-1.txt"}])
    cluster.start(cluster.host("a", remote=f"file://{cluster.remote}", flags=["--depth=1"]))
    cluster.do("rework", 1, "-m", "Once more")
    cluster.until_waits("approval")

    assert cluster.do("approve", 1)["status"] == "done"
    assert (cluster.on_remote("show", "main:task-1.txt").split(), cluster.on_remote("show", "main:other.txt")) == (
        ["again"],
        "two",
    )


def test_a_lock_that_a_reboot_left_on_a_fetched_ref_holds_nothing_up(cluster):
    cluster.run()
    (fetched,) = cluster.repo.glob(".git/refs/agent-flow/*/heads/main")
    fetched.with_suffix(".lock").touch()
    cluster.commit({"other.txt": "two\n"})

    assert cluster.do("approve", 1)["status"] == "done"


def test_a_snapshot_that_the_remote_cannot_store_is_a_question_that_names_the_remote(cluster):
    cluster.do("status")
    (mark,) = cluster.remote.glob("refs/agent-flow/*/mark")
    cluster.on_remote("update-ref", str(mark.with_name("task-1").relative_to(cluster.remote)), "main")

    escalation = cluster.escalation()

    assert (escalation["kind"], "refuses the push" in escalation["summary"]) == ("environment", True)


def test_a_change_that_the_remote_already_has_pushes_nothing_and_is_not_counted_as_a_merge(cluster):
    cluster.run()
    theirs = cluster.commit({"task-1.txt": cluster.git("show", "agent/task-1:task-1.txt") + "\n"})
    cluster._git("reset", "-q", "--hard", "HEAD~")

    task = cluster.do("approve", 1)

    assert (task["status"], task["merged"]) == ("done", None)
    assert cluster.on_remote("rev-parse", "main") == cluster.git("rev-parse", "main") == theirs
    assert cluster.do("stats")["merged"] == 0


def test_a_task_follows_a_base_that_was_renamed_on_the_remote(cluster):
    cluster.run()
    cluster.on_remote("branch", "-m", "main", "trunk")
    cluster.git("branch", "-m", "main", "trunk")
    cluster.configure('base = "trunk"')

    task = cluster.do("approve", 1)

    assert (task["base_branch"], task["merged"]) == ("trunk", cluster.on_remote("rev-parse", "trunk"))
