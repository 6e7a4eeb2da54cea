"""A fleet merges into its remote. What that means for the remote, and for the clone that asks."""

import pytest

from tests.fleet.crew import OWN_FILE


def test_a_merge_lands_on_the_remote_and_leaves_uncommitted_work_here_alone(crew):
    crew.run()
    before = crew.git("rev-parse", "HEAD")
    crew.write({"task-1.txt": "mine\n"})

    merged = crew.do("approve", 1)["merged"]

    assert crew.on_hub("rev-parse", "main") == merged
    assert (crew.git("rev-parse", "HEAD"), (crew.repo / "task-1.txt").read_text()) == (before, "mine\n")


def test_a_remote_that_refuses_the_merge_is_quoted_and_the_task_goes_on_waiting(crew):
    crew.run()
    hook = crew.remote / "hooks/update"
    hook.write_text('#!/bin/sh\n[ "$1" != refs/heads/main ] || { echo main is protected; exit 1; }\n')
    hook.chmod(0o755)

    assert "main is protected" in crew.do("approve", 1, code=1)["error"]["message"]
    assert crew.waits() == ["approval"]
    hook.unlink()
    assert crew.do("approve", 1)["status"] == "done"


def test_under_never_the_branch_is_pushed_and_somebody_elses_is_not_overwritten(crew):
    crew.configure('[merge]\npolicy = "never"')
    task = crew.run()
    crew.on_hub("branch", task["branch"], "main")
    assert "not this task's" in crew.do("approve", 1, code=1)["error"]["message"]

    crew.on_hub("branch", "-D", task["branch"])
    assert crew.do("approve", 1)["merged"] is None
    assert crew.on_hub("rev-parse", task["branch"]) == task["head"]


@pytest.mark.thorough
def test_a_shallow_clone_can_be_a_worker(crew):
    crew.run()
    crew.commit({"other.txt": "two\n"})
    crew.script(implementer=[OWN_FILE | {"sh": "echo again >> task-1.txt"}])
    crew.start(crew.host("a", remote=f"file://{crew.remote}", flags=["--depth=1"]))
    crew.do("rework", 1, "-m", "Once more")
    crew.until_waits("approval")

    assert crew.do("approve", 1)["status"] == "done"
    assert (crew.on_hub("show", "main:task-1.txt").split(), crew.on_hub("show", "main:other.txt")) == (["again"], "two")


def test_a_lock_that_a_reboot_left_on_a_fetched_ref_holds_nothing_up(crew):
    crew.run()
    (fetched,) = crew.repo.glob(".git/refs/agent-flow/*/heads/main")
    fetched.with_suffix(".lock").touch()
    crew.commit({"other.txt": "two\n"})

    assert crew.do("approve", 1)["status"] == "done"


def test_a_snapshot_that_the_remote_cannot_store_is_a_question_that_names_the_remote(crew):
    crew.do("status")
    (mark,) = crew.remote.glob("refs/agent-flow/*/mark")
    crew.on_hub("update-ref", str(mark.with_name("task-1").relative_to(crew.remote)), "main")

    escalation = crew.escalation()

    assert (escalation["kind"], "refuses the push" in escalation["summary"]) == ("environment", True)
