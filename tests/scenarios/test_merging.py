"""What lands is what was approved, and the operator's own work is never overwritten."""

import pytest

from tests.support.marks import SED_IN_PLACE
from tests.support.world import rejecting, until


def test_squash_makes_one_commit_with_a_message_worth_keeping(world):
    summary = "The greeting was curt, which put people off. " * 2 + "\n\n- Say hello"
    world.script(implementer=[{"reply": {"summary": summary}}], reviewer=[rejecting(), {}])
    base = world.git("rev-parse", "main")
    world.run("Improve the greeting.")

    world.do("approve", 1)

    assert world.git("log", "-1", "--format=%P %an") == f"{base} Operator"
    assert world.git("log", "-1", "--format=%B") == (
        "Improve the greeting\n\n"
        "The greeting was curt, which put people off. The greeting was curt,\nwhich put people off.\n\n- Say hello\n\n"
        "Agent-Flow-Task: 1\nApproved-by: Operator <operator@localhost>\nAgent-Flow-Reviewers: general"
    )


def test_the_merge_method_keeps_the_approved_commit_as_a_parent(world):
    world.configure('[merge]\nmethod = "merge"')
    task = world.run()

    world.do("approve", 1)

    assert world.git("log", "-1", "--format=%P") == f"{task['base']} {task['head']}"


def test_under_the_policy_never_approving_leaves_the_branch(world):
    world.configure('[merge]\npolicy = "never"')
    task = world.run()

    done = world.do("approve", 1)

    assert (done["status"], done["merged"]) == ("done", None)
    assert world.git("rev-parse", "main", "agent/task-1").split() == [task["base"], task["head"]]


def test_a_change_that_the_base_already_has_claims_no_commit(world):
    world.run()
    theirs = world.commit({"greeting.txt": world.git("show", "agent/task-1:greeting.txt") + "\n"})

    task = world.do("approve", 1)

    assert (task["status"], task["merged"]) == ("done", None)
    assert world.git("rev-parse", "main") == theirs
    assert "Nothing was left to merge" in world.flow("show", 1).out


def test_when_the_base_has_moved_the_gates_run_on_exactly_the_tree_that_lands(world):
    world.configure(gate=f"git rev-parse HEAD^{{tree}} >> {world.stage}/trees")
    world.run()
    moved = world.commit({"other.txt": "two\n"})

    assert world.do("approve", 1)["status"] == "done"

    assert (world.stage / "trees").read_text().split()[1:] == [world.git("rev-parse", "main^{tree}")]
    assert world.git("rev-parse", "main^") == moved
    assert (world.repo / "other.txt").read_text() + (world.repo / "greeting.txt").read_text() == "two\nhello, round 1\n"
    assert len(world.calls()) == 2


def test_a_clean_merge_that_fails_a_gate_goes_back_for_a_new_review_and_approval(world):
    world.configure(gate="! (grep two other.txt && grep 'round 1' greeting.txt)")
    world.run()
    moved = world.commit({"other.txt": "two\n"})

    assert "the merged result failed tests" in world.do("approve", 1, code=1)["error"]["message"]

    assert world.git("rev-parse", "main") == moved
    assert len(world.calls()) == 2, "approve must not start a paid agent"
    task = world.do("resume", 1)
    assert (task["round"], task["base"], task["waiting_for"]) == (2, moved, "approval")
    assert "merge-gate-r1-tests.log" in world.calls("implementer")[1].packet


def test_a_conflict_goes_to_the_implementer_and_markers_left_in_fail_the_round(world):
    world.script(implementer=[{}, {"write": {}, "sh": "cat greeting.txt"}, {}])
    world.run()
    moved = world.commit({"greeting.txt": "howdy\n"})

    assert "conflicts with it in greeting.txt" in world.do("approve", 1, code=1)["error"]["message"]
    task = world.do("resume", 1)

    second, third = world.calls("implementer")[1:]
    assert all(part in second.output for part in ("<<<<<<<", "howdy", "hello, round 1"))
    assert "conflict markers remain in greeting.txt" in third.prompt
    assert (task["round"], task["base"]) == (3, moved)
    assert "-howdy\n+hello, round 3" in world.calls("reviewer")[1].packet["diff.patch"]
    assert world.do("approve", 1)["status"] == "done"


@pytest.mark.parametrize(
    ("files", "then"),
    [
        ({"greeting.txt": "mine\n"}, ()),
        ({"greeting.txt": "mine\n"}, ("add", "greeting.txt")),
        ({"new/file.txt": "mine\n"}, ()),
        ({"new/file.txt": "mine\n", ".git/info/exclude": "new/\n"}, ()),
        ({"new": "a file where a folder goes\n", ".git/info/exclude": "new\n"}, ()),
        ({"new/file.txt/inner": "a folder where a file goes\n", ".git/info/exclude": "new\n"}, ()),
    ],
    ids=["edited", "staged", "untracked", "ignored", "ignored-file", "ignored-folder"],
)
@pytest.mark.one_machine
def test_uncommitted_work_in_the_way_is_kept_and_the_task_goes_on_waiting(world, files, then):
    world.git("config", "merge.autoStash", "true")
    world.script(implementer=[{"write": {"greeting.txt": "hello\n", "new/file.txt": "theirs\n"}}])
    task = world.run()
    world.write(files)
    world.git(*then or ("status",))

    message = world.do("approve", 1, code=1)["error"]["message"]

    assert next(iter(files)).split("/")[0] in message
    assert all((world.repo / name).read_text() == content for name, content in files.items())
    assert world.git("rev-parse", "main") == task["base"]
    assert world.do("show", 1)["waiting_for"] == "approval"
    world.git("reset", "-q", "--hard")
    world.git("clean", "-fdxq", "-e", "agent-flow.toml")
    assert world.do("approve", 1)["status"] == "done"


@pytest.mark.one_machine
def test_an_uncommitted_deletion_is_not_undone(world):
    world.run()
    (world.repo / "greeting.txt").unlink()

    world.do("approve", 1, code=1)

    assert not (world.repo / "greeting.txt").exists()


def test_uncommitted_work_elsewhere_stays_as_it_was(world):
    world.run()
    world.write({"other.txt": "staged\n"})
    world.git("add", "other.txt")
    world.write({"other.txt": "edited\n"})

    world.do("approve", 1)

    assert (world.git("show", "main:other.txt"), world.git("show", ":other.txt")) == ("one", "staged")
    assert (world.repo / "other.txt").read_text() == "edited\n"


def test_on_another_branch_only_the_base_ref_moves(world):
    world.run()
    world.git("switch", "-qc", "feature")

    world.do("approve", 1)

    assert world.git("show", "main:greeting.txt") == "hello, round 1"
    assert (world.git("branch", "--show-current"), (world.repo / "greeting.txt").read_text()) == ("feature", "hi\n")


def test_a_base_checked_out_in_another_worktree_is_updated_there(world):
    world.run()
    world.git("switch", "-qc", "feature")
    world.git("worktree", "add", "-q", str(world.folder / "second"), "main")

    world.do("approve", 1)

    assert (world.folder / "second/greeting.txt").read_text() == "hello, round 1\n"


@pytest.mark.one_machine
def test_a_base_that_is_being_rebased_is_left_alone(world):
    world.commit({"other.txt": "two\n"})
    task = world.run()
    world.git("-c", f"sequence.editor={SED_IN_PLACE} s/^pick/edit/", "rebase", "-i", "HEAD~")

    assert "being rebased" in world.do("approve", 1, code=1)["error"]["message"]
    assert world.git("rev-parse", "main") == task["base"]


def test_a_commit_dropped_from_the_base_does_not_come_back(world):
    dropped = world.commit({"mistake.txt": "oops\n"})
    world.configure('[merge]\nmethod = "merge"')
    world.run()
    world.git("reset", "-q", "--hard", "HEAD~")

    world.do("approve", 1)

    assert world.git("ls-tree", "--name-only", "main").split() == ["greeting.txt", "other.txt"]
    assert dropped not in world.git("rev-list", "main")


@pytest.mark.one_machine
def test_a_dropped_commit_that_only_a_crashed_run_built_on_stays_out_of_the_history(world):
    world.configure('[merge]\nmethod = "merge"')
    dropped = world.commit({"dropped": "x\n"})
    world.script(implementer=[{"write": {"begun": "x\n"}, "exit": 1}, {}])
    world.escalation()
    world.git("reset", "-q", "--hard", "HEAD~")
    world.do("resolve", 1, "retry")
    world.do("resume", 1)

    assert world.do("approve", 1)["status"] == "done"
    assert dropped not in world.git("rev-list", "main")


@pytest.mark.one_machine
def test_a_dropped_commit_stays_out_of_the_history_after_a_conflict_round(world):
    dropped = world.commit({"greeting.txt": "oops\n"})
    world.configure('[merge]\nmethod = "merge"')
    world.run()
    world.git("reset", "-q", "--hard", "HEAD~")
    world.do("approve", 1, code=1)
    world.do("resume", 1)

    world.do("approve", 1)

    assert dropped not in world.git("rev-list", "main")


@pytest.mark.parametrize("theirs", ["binary", "deleted"])
@pytest.mark.one_machine
def test_a_conflict_without_markers_is_flagged_until_the_file_is_touched(world, theirs):
    world.commit({"logo.png": b"\0old"})
    first = {"sh": "printf '\\0ours' > logo.png"}
    world.script(implementer=[first, {"write": {}}, {}, {"sh": "printf '\\0both' > logo.png"}])
    world.run()
    world.write({"logo.png": b"\0theirs"}) if theirs == "binary" else (world.repo / "logo.png").unlink()
    world.git("commit", "-qam", "Change the logo")
    world.do("approve", 1, code=1)

    flagged = []
    for _ in range(3):
        flagged.append(
            [flag["file"] for flag in world.do("resume", 1)["flags"] if flag["kind"] == "untouched_conflict"]
        )
        world.do("rework", 1, "-m", "Again.")

    assert flagged == [["logo.png"], ["logo.png"], []]


@pytest.mark.one_machine
def test_a_gate_that_the_base_has_gained_runs_though_the_tree_is_the_same(world):
    world.run()
    world.configure(gate="! grep hello greeting.txt")

    assert "present rules, the change failed tests" in world.do("approve", 1, code=1)["error"]["message"]
    assert world.do("show", 1)["landing"]["gates"][0]["outcome"] == "failed"


def test_with_the_base_and_its_rules_unchanged_the_rounds_results_are_recorded_and_nothing_runs_again(world):
    world.configure(gate=f"echo ran >> {world.stage}/runs")
    base = world.run()["base"]

    landing = world.do("approve", 1)["landing"]

    assert (world.stage / "runs").read_text() == "ran\n"
    assert (landing["base"], landing["tree"]) == (base, world.git("rev-parse", "main^{tree}"))
    assert "low risk, tests passed, as in the round" in world.flow("show", 1).out


@pytest.mark.parametrize("base_moves", [True, False])
@pytest.mark.one_machine
def test_a_path_that_is_protected_by_the_time_of_the_merge_needs_a_waiver(world, base_moves):
    world.run()
    world.configure(f'[paths]\nprotected = ["{"deploy/" if base_moves else "greeting.txt"}"]')
    if base_moves:
        (world.repo / "deploy").mkdir()
        world.git("mv", "greeting.txt", "deploy")
        world.git("commit", "-qm", "Move it")

    assert "touches protected paths" in world.do("approve", 1, code=1)["error"]["message"]
    assert world.do("show", 1)["escalation"]["kind"] == "protected_path"
    world.do("resolve", 1, "accept")
    world.do("resume", 1)

    assert world.do("approve", 1)["status"] == "done"
    assert len(world.calls("implementer")) == 1


@pytest.mark.one_machine
def test_commits_added_to_the_branch_by_hand_are_reviewed_before_they_land(world):
    task = world.run()
    world.git("switch", "-q", "agent/task-1")
    world.commit({"mine.txt": "by hand\n"})
    world.git("switch", "-q", "main")

    assert "nobody reviewed" in world.do("approve", 1, code=1)["error"]["message"]
    assert world.git("rev-parse", "main") == task["base"]
    world.do("rework", 1, "-m", "Take my commit in.")
    world.do("resume", 1)
    world.do("approve", 1)

    assert "mine.txt" in world.calls("reviewer")[-1].context["files"]
    assert (world.repo / "mine.txt").exists()


def test_a_task_branch_that_the_operator_has_checked_out_is_not_moved_under_them(world):
    first = world.run()
    world.git("switch", "-q", "agent/task-1")
    world.do("rework", 1, "-m", "Again.")

    world.do("resume", 1)

    assert (world.git("rev-parse", "HEAD"), world.git("status", "--porcelain", "-uno")) == (first["head"], "")
    world.do("approve", 1)
    assert world.git("show", "main:greeting.txt") == "hello, round 2"


@pytest.mark.one_machine
def test_under_never_the_branch_that_is_left_is_at_the_approved_commit(world):
    world.configure('[merge]\npolicy = "never"')
    world.run()
    world.git("switch", "-q", "agent/task-1")
    world.do("rework", 1, "-m", "Again.")
    head = world.do("resume", 1)["head"]

    assert "not at the approved commit" in world.do("approve", 1, code=1)["error"]["message"]
    world.git("switch", "-q", "main")
    world.do("approve", 1)

    assert world.git("rev-parse", "agent/task-1") == head


@pytest.mark.one_machine
@pytest.mark.parametrize("checked_out", ["main", "other"])
def test_a_commit_that_gets_in_just_as_the_base_is_moved_is_kept_and_checked_with_the_change(world, checked_out):
    world.configure('base = "main"', gate=f"ls >> {world.stage}/checked")
    world.run()
    world.git("switch", "-qc", "other")
    rival = world.commit({"rival": "x\n"})
    world.git("switch", "-q", checked_out)
    git = (world.bin / "git").resolve()
    move = f"merge -q --ff-only {rival}" if checked_out == "main" else f"branch -f main {rival}"
    (world.bin / "git").unlink()
    (world.bin / "git").write_text(f"""#!/bin/sh
        case "$*" in *" merge --quiet "* | *" update-ref "*" refs/heads/main "*)
            mkdir {world.stage}/raced && {git} {move}
        esac
        exec {git} "$@"
    """)
    (world.bin / "git").chmod(0o755)

    assert world.do("approve", 1)["status"] == "done"

    assert world.git("rev-parse", "main^") == rival
    assert "rival" in (world.stage / "checked").read_text()


@pytest.mark.one_machine
def test_a_branch_that_was_merged_by_hand_does_not_conflict_with_later_edits(world):
    world.run()
    world.git("merge", "-q", "--no-ff", "-m", "By hand", "agent/task-1")
    tip = world.commit({"greeting.txt": "later\n"})

    task = world.do("approve", 1)

    assert (task["status"], task["merged"]) == ("done", None)
    assert world.git("rev-parse", "main") == tip


@pytest.mark.one_machine
def test_an_automatic_merge_does_not_undo_the_revert_of_a_branch_that_was_merged_by_hand(world):
    world.configure('[merge]\npolicy = "auto"\nveto_window = "0s"', gate="true")
    world.script(reviewer=[{"wait_for": "go"}])
    child = world.spawn("run", "Improve the greeting")
    until(lambda: world.calls("reviewer"))
    world.git("merge", "-q", "--ff-only", "agent/task-1")
    world.git("revert", "--no-edit", "HEAD")
    (world.stage / "go").touch()

    assert child.wait(60) == 0
    assert world.do("show", 1)["status"] == "done"
    assert world.git("show", "main:greeting.txt") == "hi"
