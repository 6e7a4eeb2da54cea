"""Signatures and sign-offs, with the real gpg and OpenSSH."""

from contextlib import ExitStack, closing

import pytest

from orchestrator.destinations.local import LocalBranch
from orchestrator.execution.errors import Postponed
from orchestrator.workspace import signing
from tests.support.signing import PASSPHRASE, GpgKey, SshKey
from tests.support.world import rejecting, until

SIGNOFF = "Operator <operator@localhost>"
one_machine = pytest.mark.one_machine


@pytest.fixture
def key(world):
    with ExitStack() as stack:
        yield lambda kind=SshKey, passphrase="": stack.enter_context(closing(kind(world, passphrase)))


def signoffs(world, *revisions):
    return world.git("log", "--format=%(trailers:key=Signed-off-by,valueonly,separator=%x2C)", *revisions).split("\n")


@pytest.mark.parametrize("kind", [GpgKey, SshKey])
def test_a_locked_key_is_a_wait_that_keeps_the_approval_and_asks_nobody(world, key, kind):
    own, before = key(kind, PASSPHRASE), world.git("rev-parse", "main")
    world.run()

    refusal = world.do("approve", 1, code=1)["error"]

    assert refusal["code"] == "merge_deferred"
    assert "locked" in refusal["message"]
    [waiting] = world.do("inbox")["tasks"]
    assert (waiting["need"], waiting["waiting_for"]) == ("signing", "signing")
    assert "waiting for signing" in world.flow("status").out
    assert world.git("rev-parse", "main") == before

    own.unlock()
    merged = world.do("resume", 1)["merged"]

    assert own.has_signed(merged, world.remote)
    assert world.do("inbox")["tasks"] == []
    assert not own.asked.exists()


@one_machine
@pytest.mark.thorough
def test_a_daemon_asks_once_for_the_key_and_goes_on_by_itself(world, key):
    own = key(SshKey, PASSPHRASE)
    tries = world.folder / "tries"
    own.set("gpg.ssh.program", own.script("counting", f'ssh-keygen "$@" || {{ echo >> {tries}; exit 1; }}'))
    world.run()
    world.do("approve", 1, code=1)
    world.spawn("serve")
    until(lambda: tries.read_text().count("\n") > 2)

    own.unlock()

    assert own.has_signed(until(lambda: world.do("show", 1)["merged"], pause=0.2))
    delays = [event for event in world.do("audit", "log")["events"] if "cannot be signed" in str(event)]
    assert len(delays) == 1


@one_machine
def test_a_program_that_never_answers_is_ended(world, key):
    own = key()
    own.set("gpg.ssh.program", own.script("silent", "sleep 600"))
    world.monkeypatch.setattr(signing, "TIMEOUT_SECONDS", 0.2)
    world.run()

    assert "did not answer" in world.do("approve", 1, code=1)["error"]["message"]
    assert world.do("cancel", 1)["status"] == "cancelled"


@one_machine
@pytest.mark.parametrize(("kind", "problem"), [(GpgKey, "no secret key"), (SshKey, "no such file")])
def test_a_missing_key_is_known_before_anything_is_paid_for(world, key, kind, problem):
    key(kind).set("user.signingkey", "gone")

    assert problem in world.do("run", "Greet", code=2)["error"]["message"]
    assert problem in world.flow("serve", "--until-idle").err
    checks = {check["name"]: check for check in world.do("doctor", "--quick", code=1)["checks"]}
    assert problem in checks["signing"]["detail"]
    assert world.calls() == []


@one_machine
@pytest.mark.parametrize(("in_git", "ours"), [("false", "true"), ("true", "false")])
def test_commit_sign_overrules_git(world, key, in_git, ours):
    own = key()
    own.set("commit.gpgsign", in_git)
    world.configure(f"[commit]\nsign = {ours}")
    world.run()

    assert own.has_signed(world.do("approve", 1)["merged"]) == (ours == "true")


def test_with_merge_commits_every_commit_that_lands_is_signed_and_signed_off(world, key):
    own = key()
    world.configure('[merge]\nmethod = "merge"\n[commit]\nsignoff = true')
    world.script(reviewer=[rejecting(), {}])
    world.run()
    before = world.commit({"greeting.txt": "in the way\n"})
    world.do("approve", 1, code=1)
    approved = world.do("resume", 1)["head"]

    merged = world.do("approve", 1)["merged"]

    assert world.git("rev-parse", f"{merged}^2") == approved
    assert [own.has_signed(commit) for commit in world.git("rev-list", f"{before}..main").split()] == [True] * 4
    assert signoffs(world, f"{before}..main") == [SIGNOFF] * 4


@one_machine
def test_a_history_from_before_the_rules_is_squashed(world, key):
    world.configure('[merge]\nmethod = "merge"')
    before = world.run()["base"]
    own = key()

    merged = world.do("approve", 1)["merged"]

    assert world.git("rev-list", f"{before}..main") == merged
    assert own.has_signed(merged)


def test_under_never_the_branch_is_signed_and_its_round_waits_for_the_key_without_paying_twice(world, key):
    own = key(SshKey, PASSPHRASE)
    world.configure('[merge]\npolicy = "never"')
    assert world.run(code=3)["waiting_for"] == "signing"
    assert "locked" in world.flow("show", 1).out

    own.unlock()
    head = world.do("resume", 1)["head"]
    assert "never" in world.do("approve", 1, "-m", "Greet", code=1)["error"]["message"]
    world.do("approve", 1)

    assert world.git("rev-parse", "agent/task-1") == head
    assert own.has_signed(head)
    assert len(world.calls("implementer")) == 1


@one_machine
def test_unfinished_work_that_is_handed_over_is_signed_too(world, key):
    own = key()
    world.configure('[merge]\nmethod = "merge"')
    world.script(implementer=[{"raw": "", "exit": 1}])
    world.escalation()
    world.do("take", 1)
    world.do("handback", 1)
    world.script()
    task = world.do("resume", 1)

    assert [own.has_signed(c) for c in world.git("rev-list", f"main..{task['head']}").split()] == [True, True]


@one_machine
@pytest.mark.parametrize("has_moved", [False, True])
def test_a_merge_that_is_cut_short_after_signing_lands_once(world, key, has_moved):
    own, land = key(), LocalBranch.land
    before = world.run()["base"]

    def cut_short(*args):
        if has_moved:
            land(*args)
        raise Postponed  # Like a kill, it records nothing.

    with world.monkeypatch.context() as patch:
        patch.setattr(LocalBranch, "land", cut_short)
        patch.setattr(
            "orchestrator.supervisor.scheduler.Scheduler._waits_its_turn", lambda s, j: bool(s._postponed.steps)
        )
        patch.setenv("GIT_COMMITTER_DATE", "2001-01-01T00:00:00Z")  # So that no second signature gives the same id.
        world.do("approve", 1, code=1)
    merged = world.do("resume", 1)["merged"]

    assert world.git("rev-list", f"{before}..main") == merged
    assert own.has_signed(merged)
