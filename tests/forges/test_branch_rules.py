"""Approved pull requests under a branch's rules: up to date, resolved threads, and the ways to merge."""

from contextlib import closing

import pytest

from orchestrator.forges.github.pulls import Pulls
from orchestrator.workspace.remotes import Remote
from tests.forges.hosted import stands
from tests.support.signing import PASSPHRASE, SshKey
from tests.support.world import blocker

only_github = pytest.mark.parametrize("site", ["github"], indirect=True)
either_kind = pytest.mark.parametrize("classic", [False, True], ids=["ruleset", "classic"])
NIT = {"findings": [blocker("A comma is missing.", severity="nit", file="greeting.txt", line=1)]}


def pass_ci(hosted):
    """CI passes on what the branch is at now."""
    tip = hosted.site.tip("agent/task-1")
    hosted.site.report(tip, "success")
    return tip


def behind(hosted, **rules):
    """A pull request that has passed CI and been approved, and whose base has moved."""
    task = hosted.propose()
    hosted.site.protect(checks=["tests"], up_to_date=True, **rules)
    pass_ci(hosted)
    hosted.site.push(hosted.site.base, {"newer.txt": "new\n"})
    hosted.site.review(hosted.pr, "approve")
    return task


@either_kind
def test_both_kinds_of_rule_are_read_without_an_administrators_rights(github, machine, classic):
    github.seed(machine.repo)
    github.protect(2, ["tests"], queue="REBASE", classic=classic, required_review_thread_resolution=True)

    found = github.forge.protection(github.base)

    assert (found.approvals, found.checks) == (2, ("tests",))
    assert found.resolved_threads
    assert found.merge_queue
    assert found.method_for("squash") == "rebase"


@pytest.mark.parametrize("site", ["github", pytest.param("gitea", marks=pytest.mark.thorough)], indirect=True)
def test_an_outdated_branch_is_updated_and_merged_on_the_same_approval(hosted, site):
    hosted.configure("[evidence]\nbudget = 0", gate=f"ls >> {hosted.stage}/gated")
    approved = behind(hosted)["head"]

    waiting = hosted.serve_until("ci")
    assert "up to date" in waiting["merge_problem"]
    updated = pass_ci(hosted)
    task = hosted.serve_until("done")

    assert (task["head"], task["round"]) == (approved, 1)
    assert site.read(site.base, "rev-parse", "HEAD^{tree}") == hosted.git("rev-parse", f"{updated}^{{tree}}")
    assert (hosted.stage / "gated").read_text().count("newer.txt") == 1


@only_github
def test_a_base_that_keeps_moving_ends_in_a_question(hosted, site, monkeypatch):
    monkeypatch.setattr("orchestrator.destinations.branch_update.MAX_UPDATES", 2)
    behind(hosted, classic=True)
    for number in range(2):
        assert stands(hosted.serve()) == "ci"
        pass_ci(hosted)
        site.push(site.base, {"newer.txt": f"{number}\n"})

    task = hosted.serve()

    assert (stands(task), hosted.on_base()) == ("approval", "hi")
    assert "has moved 2 times" in task["merge_problem"]


@only_github
@pytest.mark.thorough
def test_an_approval_that_the_update_dismisses_can_be_given_again(hosted, site):
    behind(hosted, approvals=1, dismiss_stale_reviews_on_push=True)
    hosted.serve()
    pass_ci(hosted)
    assert "dismissed" in hosted.serve()["merge_problem"]

    site.review(hosted.pr, "approve")

    assert stands(hosted.serve()) == "done"


@only_github
@pytest.mark.thorough
def test_red_ci_on_the_update_is_repaired_and_needs_a_new_approval(hosted, site):
    behind(hosted)
    hosted.serve()
    site.report(site.tip("agent/task-1"), "failure")

    task = hosted.serve()
    pass_ci(hosted)

    assert (task["round"], task["base"]) == (2, site.tip(site.base))
    assert stands(hosted.serve()) == "approval"


@only_github
@pytest.mark.parametrize(("edit", "rounds"), [({}, 1), ({"more.txt": "x\n"}, 2)])
@pytest.mark.thorough
def test_an_unrecorded_update_keeps_the_approval_only_if_it_is_gits_own_merge(hosted, site, edit, rounds):
    task = hosted.propose()
    site.protect(checks=["tests"], up_to_date=True)
    site.push(site.base, {"newer.txt": "new\n"})
    site.push(task["branch"], edit, merging=site.base)

    hosted.do("approve", 1, code=1)
    task = hosted.serve()
    pass_ci(hosted)

    assert (stands(task), task["round"]) == ("ci", rounds)
    assert stands(hosted.serve()) == ("approval" if edit else "done")


@only_github
@pytest.mark.thorough
def test_only_the_first_of_two_approved_tasks_is_updated(hosted, site):
    hosted.script(implementer=[{"write": {}, "sh": "echo > $AGENT_FLOW_TASK"}])
    site.protect(checks=["tests"], up_to_date=True)
    site.open_issue()
    site.open_issue()
    hosted.serve()
    site.push(site.base, {"newer.txt": "new\n"})
    for task in hosted.tasks():
        site.report(task["head"], "success")
        site.review(task["source"]["pr"], "approve")

    hosted.serve()
    assert [stands(task) for task in hosted.tasks()] == ["ci", "merge"]
    pass_ci(hosted)
    hosted.serve()
    assert [stands(task) for task in hosted.tasks()] == ["done", "ci"]


@pytest.mark.thorough
def test_where_only_a_rebase_is_allowed_one_commit_lands(hosted, site):
    hosted.propose()
    hosted.do("rework", 1, "-m", "Again.")
    hosted.noticed(hosted.serve_until("approval", round=2)["head"])
    site.protect(methods=["rebase"])
    before = site.push(site.base, {"newer.txt": "new\n"})

    site.review(hosted.pr, "approve")
    hosted.serve_until("done")

    assert site.read(site.base, "log", "--format=%s", f"{before}..") == f"Improve the greeting (#{hosted.pr})"
    assert hosted.on_base() == "hello, round 2"


@pytest.mark.parametrize("site", ["github", pytest.param("gitea", marks=pytest.mark.thorough)], indirect=True)
def test_a_new_message_after_the_branch_was_replaced_is_the_one_that_lands(hosted, site):
    behind(hosted, methods=["rebase"])
    hosted.serve_until("ci")
    hosted.do("hold", 1)
    hosted.noticed(pass_ci(hosted))
    hosted.serve_until("approval")

    hosted.do("approve", 1, "-m", "Say hello", code=1)
    pass_ci(hosted)
    hosted.serve_until("done")

    message = site.read(site.base, "log", "-1", "--format=%B")
    assert message.startswith(f"Say hello (#{hosted.pr})")
    assert "Approved-by: maintainer" not in message


@pytest.mark.thorough
def test_the_forced_push_never_replaces_a_commit_that_somebody_pushes_meanwhile(hosted, site, monkeypatch):
    behind(hosted, methods=["rebase"])
    push = Remote.push

    def overtaken(self, commit, branch, replacing=None):
        monkeypatch.setattr(Remote, "push", push)
        site.push(branch, {"theirs.txt": "mine\n"})
        push(self, commit, branch, replacing)

    monkeypatch.setattr(Remote, "push", overtaken)
    task = hosted.serve_until("ci", round=2)

    assert site.read(task["branch"], "show", "HEAD:theirs.txt") == "mine"
    pass_ci(hosted)
    assert (stands(hosted.serve()), hosted.on_base()) == ("approval", "hi")


@only_github
@pytest.mark.parametrize("methods", [(), ("rebase",)], ids=["merged in", "replaced"])
@pytest.mark.thorough
def test_an_update_waits_for_a_locked_key_and_is_signed(hosted, site, methods):
    behind(hosted, methods=methods)
    with closing(SshKey(hosted.world, PASSPHRASE)) as key:
        assert stands(hosted.serve()) == "signing"
        assert "hold" in hosted.task()["commands"]

        key.unlock()
        hosted.serve_until("ci")
        assert key.has_signed(pass_ci(hosted))
        assert stands(hosted.serve()) == "done"


@only_github
@pytest.mark.thorough
def test_a_token_that_expires_at_the_update_and_again_at_the_merge_costs_nothing(hosted, site, monkeypatch):
    behind(hosted)
    token, config = hosted.folder / "token", hosted.repo / "agent-flow.toml"
    token.write_text(site.double.add_token())
    config.write_text(config.read_text().replace('token_env = "BOT_TOKEN"', f'token_command = "cat {token}"'))

    def expire_before(owner, name):
        call = getattr(owner, name)

        def expired(*args, **options):
            monkeypatch.setattr(owner, name, call)
            del site.double.tokens[token.read_text()]
            token.write_text(site.double.add_token())
            return call(*args, **options)

        monkeypatch.setattr(owner, name, expired)

    expire_before(Remote, "push")
    expire_before(Pulls, "merge")
    hosted.serve_until("ci")
    pass_ci(hosted)

    assert hosted.serve_until("done")["round"] == 1


@only_github
@pytest.mark.thorough
def test_an_administrators_token_does_not_merge_a_branch_that_should_be_up_to_date(hosted, site):
    behind(hosted, classic=True)
    hosted.monkeypatch.setenv("BOT_TOKEN", site.tokens["maintainer"])

    hosted.do("approve", 1, code=1)

    assert "up to date" in hosted.task()["merge_problem"]
    assert hosted.on_base() == "hi"


@only_github
@pytest.mark.thorough
def test_a_task_can_be_reworked_after_its_branch_was_replaced(hosted, site):
    behind(hosted, methods=["rebase"])
    assert "replaced by one commit" in hosted.serve()["merge_problem"]

    hosted.do("rework", 1, "-m", "Again.")
    hosted.serve()
    pass_ci(hosted)
    task = hosted.serve()

    assert (stands(task), task["round"], task["flags"]) == ("approval", 2, [])
    assert site.tip(task["branch"]) == task["head"]


@only_github
@pytest.mark.parametrize("classic", [False, pytest.param(True, marks=pytest.mark.thorough)])
def test_our_own_threads_are_resolved_and_another_holds_the_merge_but_not_the_approval(hosted, site, classic):
    hosted.script(reviewer=[NIT])
    hosted.propose()
    site.protect(required_review_thread_resolution=True, classic=classic)
    site.review(hosted.pr, "comment", inline=[("greeting.txt", 1, "Why?")], by="outsider")
    ours, theirs = site.double.state.pulls[hosted.pr]["_threads"]

    site.review(hosted.pr, "approve")
    task = hosted.serve()
    assert (ours["resolved"], theirs["resolved"]) == (True, False)
    assert "greeting.txt:1" in task["merge_problem"]
    assert "The approval holds" in hosted.posts(hosted.pr, "status")[0]
    assert hosted.serve()["epoch"] == task["epoch"]

    theirs["resolved"] = True
    assert stands(hosted.do("resume", 1) if classic else hosted.serve()) == "done"


@only_github
@pytest.mark.thorough
def test_a_rule_that_only_the_forge_knows_is_shown_and_hold_voids_the_waiting_approval(hosted, site):
    hosted.propose()
    site.protect(require_code_owner_review=True, classic=True)
    assert "code owner" in hosted.do("approve", 1, code=1)["error"]["message"]
    assert "hold" in hosted.task()["commands"]

    hosted.do("hold", 1)
    site.double.state.classic = ()

    assert (stands(hosted.serve()), hosted.on_base()) == ("approval", "hi")


@only_github
@pytest.mark.thorough
def test_a_conflict_that_only_the_forge_sees_is_settled_by_an_update(hosted, site):
    site.push(site.base, {".gitattributes": "greeting.txt merge=union\n"})
    hosted.propose()
    site.push(site.base, {"greeting.txt": "hey\n"})
    site.review(hosted.pr, "approve")

    task = hosted.serve_until("done")

    assert (task["round"], hosted.on_base()) == (1, "hey\nhello, round 1")
