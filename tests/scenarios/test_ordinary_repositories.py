"""Clones of every usual kind work as they do for their owner, or are refused before any agent runs."""

import shutil
import signal
import subprocess

import pytest

from orchestrator.workspace.files import is_locked
from tests.support.marks import HIDDEN, linux_only
from tests.support.runners import TOOLS
from tests.support.world import require, until

pytestmark = pytest.mark.one_machine


def clone(world, *flags):
    """Replaces the repository with a clone of it, and returns where the original now is."""
    world.git("config", "uploadpack.allowFilter", "true")
    origin = world.repo.rename(world.folder / "origin")
    subprocess.run(["git", "clone", "-q", *flags, f"file://{origin}", world.repo], check=True)
    world.monkeypatch.chdir(world.repo)
    world.git("config", "user.name", "Operator")
    world.git("config", "user.email", "operator@localhost")
    shutil.copy(origin / "agent-flow.toml", world.repo)
    return origin


def test_every_step_has_todays_tags_and_remote_branches_but_no_other_task_or_address(world):
    world.git("tag", "-am", "First", "v1.0")
    world.git("branch", "agent/task-7")
    world.git("branch", "topic/a")
    clone(world)
    world.git("remote", "set-url", "origin", "https://me:hunter2@example.invalid/a.git")
    look = "git describe --abbrev=0; git diff --name-only origin/HEAD...HEAD"
    world.configure('[workspace]\nsetup = "git describe"', gate=f"({look}) >> {world.stage}/seen")
    spy = "git for-each-ref --format='%(refname)'; grep -r hunter2 .git"
    world.script(reviewer=[{"sh": spy}])
    number = world.run()["id"]
    world.git("tag", "-am", "Second", "v2.0")
    world.git("tag", "-d", "v1.0")
    world.do("rework", number, "-m", "Again.")

    world.do("resume", number)

    assert (world.stage / "seen").read_text().split() == ["v1.0", "greeting.txt", "v2.0", "greeting.txt"]
    assert world.calls("reviewer")[-1].output.split() == [
        "refs/agent-flow/base",
        f"refs/heads/agent/task-{number}",
        "refs/heads/main",
        *(f"refs/remotes/origin/{name}" for name in ("HEAD", "main", "topic/a")),
        "refs/tags/v2.0",
    ]


@pytest.mark.parametrize("flags", ["--filter=tree:0", "--filter=blob:none --sparse", "--filter=tree:0 --sparse"])
def test_a_partial_clone_fetches_what_a_task_needs(world, flags):
    for text in ("old\n", "new\n"):
        world.commit({"deep/a.txt": text, "deep/b.txt": f"b {text}"})
    origin = clone(world, *flags.split())
    world.configure(gate="grep new deep/b.txt")
    world.script(implementer=[{"write": {"deep/a.txt": "ours\n"}}])
    assert world.run()["waiting_for"] == "approval"
    (origin / "deep/b.txt").write_text("newer\n")
    world.git("-C", str(origin), "commit", "-qam", "Move on")
    world.git("pull", "-q")

    assert world.do("approve", 1)["status"] == "done"
    assert world.git("show", "main:deep/a.txt", "main:deep/b.txt").split() == ["ours", "newer"]


def test_a_reftable_repository_works(world):
    git = TOOLS / "git/bin/git"
    require("a git with reftable (make runners)", git.exists())
    (world.bin / "git").unlink()
    (world.bin / "git").symlink_to(git)
    world.git("tag", "v1")
    clone(world, "--ref-format=reftable")
    world.configure(gate="git describe --tags && git diff origin/main...HEAD")
    world.run()
    world.commit({"other.txt": "two\n"})

    assert world.do("approve", 1)["status"] == "done"


def test_a_replaced_commit_is_read_as_it_is_stored_from_a_linked_worktree(world):
    stored = world.git("rev-parse", "HEAD")
    world.git("switch", "-qc", "other")
    world.git("replace", stored, world.git("commit-tree", "-m", "Another", world.commit({"other.txt": "two\n"}) + ":"))
    world.git("tag", "v1", stored)
    world.git("worktree", "add", "-q", "--detach", str(world.folder / "linked"))
    world.configure('base = "main"', gate="git describe --tags && grep one other.txt")
    shutil.copy(world.repo / "agent-flow.toml", world.folder / "linked")
    world.monkeypatch.chdir(world.folder / "linked")
    world.run()

    assert world.do("approve", 1)["status"] == "done"
    assert world.git("--no-replace-objects", "diff", "--name-only", stored, "main") == "greeting.txt"


def assert_refused_everywhere(world, code, words):
    for command in (["run", "Improve it"], ["resume", 1], ["serve", "--until-idle"], ["review"]):
        error = world.do(*command, code=2)["error"]
        assert (command, error["code"]) == (command, code)
        assert words in error["message"]
    failed = [check for check in world.do("doctor", code=1)["checks"] if check["status"] == "failed"]
    assert [check["detail"] for check in failed] == [error["message"]]
    assert world.calls() == []


def test_a_partial_clone_that_cannot_fetch_is_refused_before_any_agent_runs(world):
    world.commit({"deep/a.txt": "a\n"})
    shutil.rmtree(clone(world, "--filter=blob:none", "--sparse"))
    world.do("add", "Improve it")
    world.write({"greeting.txt": "to review\n"})

    assert_refused_everywhere(world, "partial_clone", "This is a partial clone")


def test_an_old_git_is_refused_before_any_agent_runs(world):
    world.do("add", "Improve it")
    world.write({"greeting.txt": "to review\n"})
    git = world.bin / "git"
    real = git.resolve()
    git.unlink()
    git.write_text(f'#!/bin/sh\ncase "$*" in *" version") echo git version 2.34.1;; *) exec {real} "$@";; esac\n')
    git.chmod(0o755)

    assert_refused_everywhere(world, "old_git", "git 2.34 is too old")


@pytest.mark.parametrize(("ours", "seen"), [("vt100", "vt100"), ("dumb", "xterm"), ("unheard-of", "xterm")])
def test_steps_have_the_operators_terminal_or_an_ordinary_one(world, ours, seen):
    world.monkeypatch.setenv("TERM", ours)
    world.configure(gate=f'test "$TERM$NO_COLOR" = {seen}')

    assert world.do("doctor")["ok"]


def test_a_gate_that_may_fail_only_in_the_sandbox_says_so_and_names_its_log(world):
    (world.home / "settings").write_text("")
    world.configure(gate=f"cat {world.home}/settings")

    summary = world.escalation()["summary"]

    assert "it fails only in the sandbox" in summary
    assert "under sandbox.read" in summary
    assert "gate-r1-tests.log" in summary
    assert HIDDEN in (world.repo / ".agent-flow/artifacts/task-1/gate-r1-tests.log").read_text()


@linux_only
def test_gc_ends_and_removes_the_trial_of_a_doctor_that_was_killed(world):
    held = world.stage / "held"
    world.configure(gate=f"flock {held} sh -c 'touch {world.stage}/began; sleep 300'")
    doctor = world.spawn("doctor")
    until((world.stage / "began").exists)
    world.do("gc")
    assert is_locked(held)

    doctor.send_signal(signal.SIGTERM)
    doctor.wait()
    world.do("gc")

    assert list(world.state.glob("trial-*")) == []
    assert not is_locked(held)
