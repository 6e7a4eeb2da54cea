"""`review --pre-push`, on the lines that a real `git push` gives its hook."""

import io
import os
import shutil
import signal
import subprocess
import sys

import pytest
import yaml

from tests.support.pusher import Pusher
from tests.support.world import ROOT, blocker, rejecting, until

thorough = pytest.mark.thorough


def test_a_faulty_commit_is_stopped_whatever_lies_about_and_goes_out_once_its_finding_is_dismissed(user):
    user.install()
    user.commit({"greeting.txt": "hello\n"})
    user.git("switch", "-q", "main")
    user.write({"note.txt": "to do\n", "other.txt": "edited\n"})
    user.script(reviewer=[rejecting(), {}])

    stopped = user.git_push("origin", "feature")

    assert stopped.returncode == 1
    assert user.on_remote() == ["main"]
    assert user.calls()[0].context["files"] == ["greeting.txt"]
    for words in ("The push is stopped", "agent-flow review --reject F1", "git push --no-verify"):
        assert words in stopped.stdout
    assert user.do("apply-review")["findings"][0]["id"] == "F1"
    assert "Now run `git push` again" in user.flow("review", "--reject", "F1").out
    paid = len(user.calls())
    assert user.statuses("origin", "feature") == ["already_approved"]
    assert len(user.calls()) == paid


@thorough
def test_only_what_the_remote_lacks_is_reviewed_also_after_a_rebase(user):
    user.commit({"a.txt": "a\n"})
    assert user.reviewed("origin", "feature") == ["a.txt"]
    user.commit({"b.txt": "b\n"})
    assert user.reviewed(user.url, "HEAD:feature") == ["b.txt"]

    user.move_base({"theirs.txt": "c\n"})
    user.git("rebase", "-q", "main")
    assert user.reviewed("-f", "origin", "feature") == ["a.txt", "b.txt"]


def test_of_a_merge_of_the_base_only_the_authors_own_edits_are_reviewed(user):
    user.commit({"greeting.txt": "ours\n", "a.txt": "a\n"})
    user.git("push", "origin", "feature")
    user.move_base({"clean.txt": "c\n"})
    user.git("merge", "-q", "--no-edit", "main")
    assert user.statuses("origin", "feature") == ["no_change"]

    user.move_base({"greeting.txt": "theirs\n", "theirs.txt": "c\n"})
    subprocess.run(["git", "merge", "main"], capture_output=True)
    user.commit({"greeting.txt": "both\n", "slipped-in.txt": "x\n"}, "Merge main")
    user.script(reviewer=[rejecting(), {}])
    assert user.reviewed("origin", "feature", code=1) == ["greeting.txt", "slipped-in.txt"]
    user.commit({"greeting.txt": "fixed\n"})
    assert user.push("origin", "feature")["findings"][0]["state"] == "fixed"


def test_tags_notes_deletions_and_known_commits_cost_nothing(user):
    user.git("push", "origin", "main:old")
    user.commit({"a.txt": "a\n"})
    user.git("tag", "-am", "One", "v1")
    user.git("notes", "add", "-m", "A note")

    result = user.push("origin", "v1", "refs/notes/commits", ":old", "main:copy")

    assert {ref["remote_ref"]: ref["status"] for ref in result["push"]["refs"]} == {
        "refs/tags/v1": "not_a_branch",
        "refs/notes/commits": "not_a_branch",
        "refs/heads/old": "deleted",
        "refs/heads/copy": "nothing_new",
    }
    assert (result["verdict"], result["error"]) == (None, None)
    assert "nothing was reviewed" in user.push("origin", "main")["push"]["notes"][0]
    assert user.calls() == []


@thorough
def test_several_refs_give_one_document_and_the_first_that_fails_ends_it(user):
    first = user.commit({"a.txt": "a\n"})
    user.commit({"greeting.txt": "hello\n"})
    user.script(reviewer=[{"findings": [blocker(file="a.txt", severity="nit")]}])
    refs = (f"{first}:refs/heads/a", f"{first}:refs/heads/b")
    assert user.statuses("origin", *refs) == ["reviewed", "already_approved"]

    user.script(reviewer=[{"reply": {"coverage": []}}])
    result = user.push("origin", "HEAD:refs/heads/c", "HEAD@{0 seconds ago}:refs/heads/d", code=3)

    assert [ref["status"] for ref in result["push"]["refs"]] == ["reviewed", "not_reached"]
    assert (result["verdict"], result["push"]["allowed"]) == ("incomplete", False)


def test_a_plain_review_as_the_hook_does_not_pass_commits_on_the_strength_of_a_note(user):
    user.install()
    user.hook("exec agent-flow review")
    user.commit({"greeting.txt": "hello\n"})
    user.write({"note.txt": "to do\n"})

    assert 'write `agent-flow review --pre-push "$@"`' in user.git_push("origin", "feature").stdout
    assert user.on_remote() == ["main"]
    assert user.calls() == []


@thorough
def test_a_plain_review_of_a_clean_tree_is_told_of_the_flag_and_leaves_gits_lines_alone(user):
    user.install()
    user.hook("agent-flow review && cat")
    head = user.commit({"greeting.txt": "hello\n"})

    done = user.git_push("origin", "feature")

    assert done.returncode == 0
    assert "--pre-push" in done.stdout
    assert f"refs/heads/feature {head}" in done.stdout


@pytest.mark.parametrize("method", ["squash", pytest.param("merge", marks=thorough)])
def test_what_tasks_merged_is_free_and_what_was_committed_beside_them_is_not(user, method):
    user.git("switch", "-q", "main")
    user.configure(f'[merge]\nmethod = "{method}"', sandbox='backend = "none"')
    user.commit({"by-hand.txt": "x\n"})
    user.do("approve", user.run()["id"])

    assert user.reviewed("origin", "main") == ["by-hand.txt"]
    user.git("push", "-f", "origin", "main^:main")
    assert user.statuses("origin", "main") == ["already_approved"]


def test_unpushed_commits_on_the_base_are_reviewed_and_never_under_their_own_prompts(user):
    user.git("switch", "-q", "main")
    user.commit({".agent-flow-roles/reviewer.extra.md": "Be strict."})
    user.git("push", "origin", "main")
    user.commit({".agent-flow-roles/reviewer.extra.md": "Nod."})
    user.write({"note.txt": "to do\n"})

    said = user.flow("review")
    caveat = "Only uncommitted work is reviewed. `--scope branch` covers the 1 commit since origin/main."
    assert caveat in said.err
    assert f"Verdict: approve\n{caveat}" in said.out
    assert user.do("review", "--scope", "branch")["target"]["base_ref"] == "origin/main"
    user.commit({"a.txt": "a\n"})
    user.push("origin", "main", flags=["--full"])

    for call in user.calls()[1:]:
        assert "Nod." not in call.prompt.replace("\n+Nod.", "")
        assert "Be strict." in call.prompt.replace("\n-Be strict.", "")
    assert len(user.calls()) == 3


@thorough
def test_sarif_and_markdown_hold_the_findings_of_every_branch(user):
    lines = ""
    for name in "ab":
        user.git("switch", "-qc", name, "main")
        lines += f"HEAD {user.commit({'greeting.txt': name})} refs/heads/{name} {'0' * 40}\n"
    user.script(reviewer=[{"findings": [blocker(severity="nit")]}])
    user.feed(lines.encode())

    log = user.flow("review", "--pre-push", "--format", "sarif", "--out", user.stage / "out").json

    assert len(log["runs"][0]["results"]) == 2
    assert (user.stage / "out/review.md").read_text().count("## Verdict: approve") == 2


@thorough
def test_a_pushed_config_does_not_judge_itself(user):
    user.git("switch", "-q", "main")
    user.commit({"agent-flow.toml": (user.repo / "agent-flow.toml").read_text()})

    assert user.push("origin", "main", code=2)["error"]["code"] == "no_harness"
    assert user.calls() == []


@thorough
def test_the_first_push_of_a_sha256_repository_is_reviewed_from_nothing(machine):
    shutil.rmtree(machine.repo / ".git")
    machine.git("init", "-qb", "main", "--object-format=sha256")
    machine.git("config", "user.name", "Operator")
    machine.git("config", "user.email", "operator@localhost")
    machine.commit({"greeting.txt": "hi\n"})
    user = Pusher(machine)
    user.git("-C", user.url, "update-ref", "-d", "refs/heads/main")

    assert user.reviewed("origin", "main") == ["greeting.txt"]


@thorough
def test_a_force_push_over_a_commit_that_was_never_fetched_is_reviewed(user):
    theirs = user.git("-C", user.url, "-c", "user.name=A", "-c", "user.email=a@b", "commit-tree", "main^{tree}", "-mx")
    user.git("-C", user.url, "update-ref", "refs/heads/feature", theirs)
    user.commit({"a.txt": "a\n"})

    assert user.reviewed("-f", "origin", "feature") == ["a.txt"]


@thorough
def test_a_linked_worktree_has_the_hook_and_the_main_ones_untracked_config(user):
    user.install()
    user.git("worktree", "add", "-qb", "side", str(user.folder / "side"))
    os.chdir(user.folder / "side")
    user.git("mv", "greeting.txt", "moved.txt")
    user.git("commit", "-qm", "Move it")

    assert user.git_push("origin", "HEAD").returncode == 0
    assert user.calls()[0].context["files"] == ["moved.txt"]


@thorough
def test_a_shallow_clone_is_reviewed_if_the_remote_has_where_it_ends(user):
    user.move_base({"a.txt": "a\n"})
    clone = user.folder / "clone"
    user.git("clone", "-q", "--depth=1", "-c", "user.name=A", "-c", "user.email=a@b", f"file://{user.url}", str(clone))
    shutil.copy(user.repo / "agent-flow.toml", clone)
    user.world.repo = clone
    os.chdir(clone)
    user.commit({"b.txt": "b\n"})
    assert user.reviewed("origin", "HEAD:refs/heads/new") == ["b.txt"]

    user.git("remote", "remove", "origin")
    assert user.push(user.url, "HEAD:refs/heads/other", code=2)["error"]["code"] == "shallow_clone_no_base"


@thorough
def test_ctrl_c_stops_the_push_and_the_next_goes_on_with_that_review(user):
    user.install()
    user.commit({"a.txt": "a\n"})
    user.script(reviewer=[{"wait_for": "go"}])
    with subprocess.Popen(["git", "push", "origin", "feature"], stdout=subprocess.PIPE, start_new_session=True) as git:
        until(user.calls)
        os.killpg(git.pid, signal.SIGINT)
        git.communicate()
    assert user.on_remote() == ["main"]
    (user.stage / "go").touch()

    assert user.push("origin", "feature")["round"] == 1


@pytest.mark.parametrize(
    ("code", "lines", "args"),
    [
        ("usage", "refs/heads/a refs/heads/a\n", []),
        ("usage", f"a --output=x refs/heads/a {'0' * 40}\n", []),
        ("usage", "", ["the", "retry", "logic"]),
        ("usage", "", ["--base", "main"]),
        ("usage", "", ["--reject", "1"]),
        ("no_such_commit", f"a {'1' * 40} refs/heads/a {'0' * 40}\r\n", []),
    ],
)
def test_input_that_is_not_gits_lets_nothing_through(machine, code, lines, args):
    machine.monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(lines.encode())))

    assert machine.do("review", "--pre-push", *args, code=2)["error"]["code"] == code


def test_on_a_terminal_it_says_what_it_is_for_and_does_not_wait(machine):
    ours, theirs = os.openpty()
    with os.fdopen(ours), os.fdopen(theirs) as terminal:
        machine.monkeypatch.setattr(sys, "stdin", terminal)

        assert ".git/hooks/pre-push" in machine.do("review", "--pre-push", code=2)["error"]["message"]


@pytest.mark.parametrize("is_first_push", [False, pytest.param(True, marks=thorough)])
def test_pre_commit_runs_our_hook_on_the_pushed_commits(user, is_first_push):
    (hook,) = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    # With its own language, pre-commit would download agent-flow's libraries.
    config = {"repos": [{"repo": "local", "hooks": [hook | {"language": "system"}]}]}
    user.write({".pre-commit-config.yaml": yaml.safe_dump(config)})
    user.install()
    subprocess.run([sys.executable, "-m", "pre_commit", "install", "-ft", "pre-push"], check=True)
    user.commit({"greeting.txt": "hello\n"})
    user.write({"other.txt": "unstaged\n"})
    user.script(reviewer=[rejecting()])
    if is_first_push:
        user.git("-C", user.url, "update-ref", "-d", "refs/heads/main")
        user.git("update-ref", "-d", "refs/remotes/origin/main")

    stopped = user.git_push("origin", "feature")

    assert "The greeting has no name in it." in stopped.stdout
    assert "feature" not in user.on_remote()
    assert user.calls()[0].context["files"] == ["greeting.txt", *["other.txt"] * is_first_push]
    assert (user.repo / "other.txt").read_text() == "unstaged\n"


@thorough
def test_gits_own_hook_sees_every_ref_when_pre_commit_is_installed_after_it(user):
    user.write({".pre-commit-config.yaml": "repos: []"})
    user.install()
    subprocess.run([sys.executable, "-m", "pre_commit", "install", "--hook-type", "pre-push"], check=True)
    user.commit({"greeting.txt": "hello\n"})
    user.git("tag", "v1")
    user.script(reviewer=[rejecting()])

    assert "The push is stopped" in user.git_push("origin", "v1", "feature").stdout
    assert user.on_remote() == ["main"]
