"""Whatever people and agents do with git, their work is in the change, or in a ref that the task names."""

import os
from pathlib import Path

import pytest

from tests.support.world import until

pytestmark = pytest.mark.one_machine

BRANCH = "agent/task-1"
AUTO = '[merge]\npolicy = "auto"\nveto_window = "0s"'


def writes(name, **turn):
    return {"write": {name: f"{name}\n"}, **turn}


def commit_on_branch(world, files):
    world.git("switch", "-q", BRANCH)
    commit = world.commit(files)
    world.git("switch", "-q", "main")
    return commit


def rework(world):
    world.do("rework", 1, "-m", "Again.")
    return world.do("resume", 1)


def prune(world):
    world.git("reflog", "expire", "--expire=now", "--all")
    world.git("gc", "-q", "--prune=now")


def files_of(world, task):
    return world.git("diff", "--name-only", task["base"], task["head"]).split()


def flags(task):
    return [flag["kind"] for flag in task["flags"]]


def spawn_until_called(world, calls, *command):
    child = world.spawn(*command)
    until(lambda: len(world.calls("implementer")) == calls)
    return child


def let_go(world, child):
    (world.stage / "go").touch()
    output = child.communicate(timeout=60)[0]
    assert child.returncode == 0, output
    return world.do("show", 1)


def run_into_a_conflict(world):
    world.run()
    world.commit({"greeting.txt": "from main\n"})
    world.do("approve", 1, code=1)


def test_a_commit_on_a_branch_that_fell_behind_while_checked_out_joins_the_later_rounds(world):
    world.script(implementer=[writes("one"), writes("two"), writes("three"), writes("four")])
    world.run()
    world.git("switch", "-q", BRANCH)
    rework(world)
    world.commit({"tweak": "first\n"})
    assert "rework" in world.do("approve", 1, code=1)["error"]["message"]

    assert files_of(world, rework(world)) == ["one", "three", "tweak", "two"]

    world.write({"tweak": "amended\n"})
    world.git("commit", "-qam", "Amended", "--amend")
    task = rework(world)
    world.git("switch", "-q", "main")
    assert world.git("show", f"{task['head']}:tweak") == "amended"
    assert files_of(world, task) == ["four", "one", "three", "tweak", "two"]
    assert world.do("approve", 1)["status"] == "done"


def test_a_commit_from_the_branch_that_is_amended_in_a_take_checkout_stays_amended(world):
    world.script(implementer=[writes("one"), writes("two")])
    world.run()
    world.git("switch", "-q", BRANCH)
    world.commit({"tweak": "first\n"})
    checkout = Path(world.do("take", 1)["checkout"])
    (checkout / "tweak").write_text("amended\n")
    world.git("-C", checkout, "commit", "-qam", "Amended", "--amend")
    world.do("handback", 1)
    world.do("resume", 1)

    task = rework(world)

    assert world.git("show", f"{task['head']}:tweak") == "amended"
    assert [world.git("show", f"{work['ref']}:tweak") for work in task["kept"]] == ["first"]
    assert flags(task) == []


def test_work_in_a_take_checkout_after_the_handback_is_kept_and_the_approver_is_told_first(world):
    world.run()
    checkout = Path(world.do("take", 1)["checkout"])
    world.do("handback", 1)
    world.do("resume", 1)
    (checkout / "greeting.txt").write_text("an afterthought\n")
    world.git("-C", checkout, "commit", "-qam", "Amended", "--amend")

    refusal = world.do("approve", 1, code=1)["error"]
    (work,) = world.do("approve", 1)["kept"]

    assert work["ref"] in refusal["message"]
    assert world.git("show", f"{work['ref']}:greeting.txt") == "an afterthought"
    assert work["ref"] in world.flow("show", 1).out.replace("\n", "")


def test_a_commit_on_the_branch_before_a_conflict_round_and_one_after_it_are_both_taken_in(world):
    run_into_a_conflict(world)
    commit_on_branch(world, {"before": "x\n"})
    world.do("resume", 1)
    commit_on_branch(world, {"after": "x\n"})

    assert files_of(world, rework(world)) == ["after", "before", "greeting.txt"]


@pytest.mark.parametrize("path", ["mine", "two"], ids=["elsewhere", "in the agent's file"])
def test_a_commit_made_in_another_worktree_during_a_round_is_reviewed_with_it(world, path):
    resolved = {"write": {"two": "mine\ntwo\n"}}
    world.script(implementer=[writes("one"), writes("two", wait_for="go"), resolved])
    world.run()
    world.do("rework", 1, "-m", "Again.")
    child = spawn_until_called(world, 2, "resume", "1")
    worktree = world.folder / "worktree"
    world.git("worktree", "add", "-q", worktree, BRANCH)
    (worktree / path).write_text("mine\n")
    world.git("-C", worktree, "add", path)
    world.git("-C", worktree, "commit", "-qm", "Mine")

    task = let_go(world, child)

    assert path in world.calls("reviewer")[-1].context["files"]
    assert "mine" in world.git("show", f"{task['head']}:{path}").split()
    assert "two" in world.git("show", f"{task['head']}:two").split()
    assert task["round"] == (3 if path == "two" else 2)
    assert world.do("approve", 1)["status"] == "done"


@pytest.mark.parametrize("during", ["gates", "review"])
def test_a_commit_made_after_the_implementer_has_ended_is_reviewed_before_anybody_approves(world, during):
    wait = f"touch {world.stage}/waiting; until test -e {world.stage}/go; do sleep 0.02; done"
    world.configure(AUTO, gate=wait if during == "gates" else "true")
    world.script(reviewer=[{"sh": wait}])
    child = world.spawn("run", "Improve the greeting")
    until((world.stage / "waiting").exists)
    commit_on_branch(world, {"mine": "x\n"})

    assert let_go(world, child)["status"] == "done"

    assert (world.repo / "mine").exists()
    assert "mine" in world.calls("reviewer")[-1].context["files"]
    assert len(world.calls("implementer")) == 1
    assert world.calls("reviewer")[0].round == (2 if during == "gates" else 1)


def test_resume_has_commits_on_a_waiting_tasks_branch_reviewed_with_no_implementer(world):
    world.run()
    commit_on_branch(world, {"mine": "x\n"})
    world.git("pack-refs", "--all")
    assert "agent-flow resume 1" in world.do("approve", 1, code=1)["error"]["message"]

    task = world.do("resume", 1)

    assert files_of(world, task) == ["greeting.txt", "mine"]
    assert world.do("resume", 1)["round"] == task["round"]
    assert "mine" in world.calls("reviewer")[-1].context["files"]
    assert len(world.calls("implementer")) == 1
    assert world.do("approve", 1)["status"] == "done"


def test_a_branch_rebased_onto_a_newer_main_has_only_its_own_files_as_the_change(world):
    world.script(implementer=[writes("one"), writes("two")])
    first = world.run()["head"]
    newer = world.commit({"other.txt": "two\n"})
    world.git("rebase", "-q", "main", BRANCH)
    world.git("switch", "-q", "main")

    task = rework(world)

    assert (task["base"], files_of(world, task)) == (newer, ["one", "two"])
    assert [work["commit"] for work in task["kept"]] == [first]
    assert flags(task) == []


def test_a_branch_that_the_last_release_set_is_known_by_its_reflog(world):
    world.script(implementer=[{"write": {"one": "first\n"}}, writes("two")])
    world.run()
    world.git("update-ref", "-d", "refs/agent-flow/task-1/branch")
    world.git("switch", "-q", BRANCH)
    world.write({"one": "amended\n"})
    world.git("commit", "-qam", "Amended", "--amend")

    task = rework(world)

    assert (task["round"], world.git("show", f"{task['head']}:one")) == (2, "amended")


def test_edits_of_a_killed_conflict_round_are_kept_and_carried_on_after_an_edit_and_a_prune(world):
    half = {"write": {"greeting.txt": "both\n", "half": "begun\n"}, "wait_for": "never"}
    world.script(implementer=[{}, half, writes("rest")])
    run_into_a_conflict(world)
    child = spawn_until_called(world, 2, "resume", "1")
    child.kill()
    child.wait()
    prune(world)

    world.do("edit", 1, "Improve the greeting, and more")
    task = world.do("resume", 1)

    assert [world.git("show", f"{work['ref']}:half") for work in task["kept"]] == ["begun"]
    assert files_of(world, task) == ["greeting.txt", "half", "rest"]
    assert flags(task) == []


def test_no_rescue_overwrites_an_earlier_one(world):
    world.script(implementer=[{"write": {"try": text}, "exit": 1} for text in ("first", "second")])
    world.escalation()
    world.do("resolve", 1, "retry")
    world.do("resume", 1, code=3)
    world.do("cancel", 1)
    world.do("gc", "--all")
    prune(world)

    assert [world.git("show", f"{work['ref']}:try") for work in world.do("show", 1)["kept"]] == ["first", "second"]


def test_a_task_survives_the_pruning_of_its_dropped_base_and_leaves_no_needless_ref(world):
    world.commit({"dropped": "x\n"})
    world.script(implementer=[writes("one", wait_for="go")])
    wait = f"touch {world.stage}/merging; until test -e {world.stage}/pruned; do sleep 0.02; done"
    setup = '[workspace]\nsetup = "echo set up >> other.txt"\n'
    first = f'[[gates]]\nname = "first"\nrun = "if test -e later; then {wait}; echo >> other.txt; fi"'
    world.configure(setup + first, gate="grep -q 'set up' other.txt")
    child = spawn_until_called(world, 1, "run", "Add one")
    world.git("reset", "-q", "--hard", "HEAD~")
    prune(world)
    let_go(world, child)

    world.commit({"later": "x\n"})
    child = world.spawn("approve", "1")
    until((world.stage / "merging").exists)
    prune(world)
    (world.stage / "pruned").touch()

    assert child.wait(60) == 0
    assert world.git("ls-tree", "--name-only", "main").split() == ["greeting.txt", "later", "one", "other.txt"]
    assert world.git("for-each-ref", "--format=%(refname)", "refs/agent-flow") == "refs/agent-flow/task-1/head"


def test_a_cancelled_task_names_the_commits_on_its_branch_and_in_its_take_checkout(world):
    world.run()
    checkout = Path(world.do("take", 1)["checkout"])
    (checkout / "other.txt").write_text("in the checkout\n")
    world.git("-C", checkout, "commit", "-qam", "Mine")
    commit_on_branch(world, {"other.txt": "on the branch\n"})

    world.do("cancel", 1)

    kept = {world.git("show", f"{work['ref']}:other.txt") for work in world.do("show", 1)["kept"]}
    assert kept == {"in the checkout", "on the branch"}


def test_a_change_that_undoes_a_persons_line_does_not_merge_by_itself(world):
    world.commit({"settings.txt": "limit = 5\n"})
    world.configure(AUTO, gate="true")
    world.script(implementer=[{"write": {"settings.txt": "limit = 5\n", "greeting.txt": "hello\n"}}])
    world.do("add", "Improve the greeting")
    checkout = Path(world.do("take", 1)["checkout"])
    (checkout / "settings.txt").write_text("limit = 50\n")
    world.git("-C", checkout, "commit", "-qam", "Raise the limit")
    world.do("handback", 1, "--continue")

    task = world.do("resume", 1)

    assert task["waiting_for"] == "approval"
    assert [(flag["kind"], flag["file"]) for flag in task["flags"]] == [("undoes_hand_edit", "settings.txt")]


COMMIT_HALF = "echo half > half.txt; echo A=1 > .env; git add -f half.txt .env; git commit -qm Half"


@pytest.mark.parametrize(
    "aside",
    [
        "echo half > half.txt; echo A=1 > .env; git stash -qu",
        f"git switch -qc side; {COMMIT_HALF}; git switch -q -; git gc -q",
        f"git switch -q --detach; {COMMIT_HALF}; git switch -q {BRANCH}",
        f"printf 'half.txt\\n.env\\n' > .gitignore; {COMMIT_HALF}",
    ],
    ids=["stash", "branch", "detached", "add -f"],
)
def test_work_that_the_agent_set_aside_is_kept_without_its_secrets_and_everybody_is_told(world, aside):
    world.configure(AUTO, gate="true")
    world.script(implementer=[{"write": {}, "sh": f"{aside}; echo hello > greeting.txt"}, {}])

    task = world.run()

    (work,) = task["kept"]
    assert (task["waiting_for"], flags(task)) == ("approval", ["kept_work"])
    assert world.git("show", f"{work['ref']}:half.txt") == "half"
    assert ".env (an environment file)" in work["what"]
    assert world.git("log", "--all", "--oneline", "--", ".env") == ""
    assert rework(world)["kept"] == [work]
    assert work["commit"] in world.calls("implementer")[1].prompt


def test_a_stash_or_a_branch_whose_work_is_in_the_files_is_not_reported(world):
    applied = "git stash -q; git stash apply -q"
    picked = "git switch -qc side; echo x > x; git add x; git commit -qm X; git switch -q -; git checkout -q side -- x"
    world.script(implementer=[{"sh": f"{applied}; {picked}; echo more > more"}])

    task = world.run()

    assert (files_of(world, task), task["kept"]) == (["greeting.txt", "more", "x"], [])


def test_what_the_setup_made_or_the_agent_moved_is_not_taken_for_a_file_added_by_force(world):
    world.commit({"folder/inner": "x\n", "file": "x\n"})
    world.configure('[workspace]\nsetup = "echo x > made.lock"')
    moves = "mv folder moved; ln -s moved folder; rm file; mkdir file; echo y > file/inner"
    world.script(implementer=[{"sh": f"git add -A; git commit -qm Mine; {moves}"}])

    assert world.run()["kept"] == []


def test_a_stashed_file_that_needs_a_filter_is_not_kept_in_plain_text(world):
    world.commit({".gitattributes": "*.key filter=git-crypt\n"})
    world.script(implementer=[{"write": {"prod.key": "plain\n"}, "sh": "git stash -qu; echo hello > greeting.txt"}])

    (work,) = world.run()["kept"]

    assert "prod.key" in work["what"]
    assert world.git("log", "--all", "--oneline", "--", "prod.key") == ""


def test_reading_the_agents_git_directory_follows_none_of_its_settings_or_links(world):
    other, marker = world.folder / "other", world.folder / "ran"
    world.git("init", "-q", other)
    (other / "private").write_text("x\n")
    world.git("-C", other, "add", "private")
    world.git("-C", other, "-c", "user.name=x", "-c", "user.email=x@localhost", "commit", "-qm", "Private")
    private = world.git("-C", other, "rev-parse", "HEAD")
    litter = f"""
        echo half > half.txt; git stash -qu; echo hello > greeting.txt
        git config core.fsmonitor 'touch {marker}'; echo {other}/.git/objects >> .git/objects/info/alternates
        ln -s {other}/.git/objects/{private[:2]} .git/objects/{private[:2]}; echo {private} > .git/refs/heads/private
    """
    world.script(implementer=[{"write": {}, "sh": litter}])

    assert [work["what"] for work in world.run()["kept"]] == ["a stash (half.txt)"]
    assert not os.path.lexists(marker)


@pytest.mark.parametrize("has_reflog", [True, False])
def test_a_task_follows_its_base_to_a_new_name(world, has_reflog):
    world.git("branch", "-m", "main", "master")
    world.run()
    world.git("branch", "-m", "master", "main")
    if not has_reflog:
        prune(world)
        world.configure('base = "main"')

    task = world.do("approve", 1)

    assert (task["base_branch"], task["merged"]) == ("main", world.git("rev-parse", "main"))


@pytest.mark.parametrize("edited", [None, "other.txt", "table.txt"])
def test_a_conflict_without_markers_is_not_forgotten_by_being_taken_and_handed_back(world, edited):
    world.commit({".gitattributes": "table.txt -merge\n", "table.txt": "old\n"})
    world.script(implementer=[writes("table.txt"), {"write": {}}])
    world.run()
    world.commit({"table.txt": "from main\n"})
    world.do("approve", 1, code=1)
    checkout = Path(world.do("take", 1)["checkout"])
    if edited:
        (checkout / edited).write_text("by hand\n")
        world.git("-C", checkout, "commit", "-qam", "Mine")
    world.do("handback", 1)

    task = world.do("resume", 1)

    assert ("untouched_conflict" in flags(task)) == (edited != "table.txt")
    assert len(world.calls("implementer")) == (1 if edited else 2)


def test_a_task_goes_on_after_the_operator_has_discarded_its_kept_work(world):
    world.script(implementer=[writes("one"), writes("two"), writes("three")])
    world.run()
    world.git("switch", "-q", BRANCH)
    world.write({"one": "amended\n"})
    world.git("commit", "-qam", "Amended", "--amend")
    world.git("switch", "-q", "main")
    (work,) = rework(world)["kept"]
    world.git("update-ref", "-d", work["ref"])
    prune(world)

    assert files_of(world, rework(world)) == ["one", "three", "two"]


def test_kept_work_is_flagged_only_while_the_head_lacks_it(world):
    aside = {"write": {"half": "half\n"}, "sh": "git stash -qu; echo hello > greeting.txt"}
    world.script(implementer=[aside, writes("half"), {"sh": "rm half"}])

    assert flags(world.run()) == ["kept_work"]
    assert flags(task := rework(world)) == []
    assert [work["may_belong"] for work in task["kept"]] == [False]
    assert flags(rework(world)) == ["kept_work"]


@pytest.mark.parametrize(
    "discard",
    [
        f"{COMMIT_HALF}; git reset -q --hard @~",
        f"git switch -qc side; {COMMIT_HALF}; git switch -q -; git branch -D side",
    ],
    ids=["reset", "deleted branch"],
)
def test_commits_that_the_agent_discarded_are_kept_with_no_flag(world, discard):
    world.script(implementer=[{"write": {}, "sh": f"{discard}; echo hello > greeting.txt"}])

    task = world.run()

    assert [world.git("show", f"{work['ref']}:half.txt") for work in task["kept"]] == ["half"]
    assert flags(task) == []


def test_the_files_of_a_nested_repository_are_kept_without_its_secrets_when_the_task_ends(world):
    world.script(implementer=[{"sh": f"git init -q app; cd app; git config user.name x; {COMMIT_HALF}"}])
    world.run()

    (work,) = world.do("approve", 1)["kept"]

    assert world.git("diff", "--name-only", "main", work["ref"]) == "app/half.txt"


def test_a_round_with_no_implementer_still_says_what_was_left_out(world):
    world.configure(AUTO, gate="true")
    world.script(implementer=[{"sh": "echo A=1 > .env"}])
    world.run()
    commit_on_branch(world, {"mine": "x\n"})

    task = world.do("resume", 1)

    assert (task["round"], task["waiting_for"], flags(task)) == (2, "approval", ["left_out"])
