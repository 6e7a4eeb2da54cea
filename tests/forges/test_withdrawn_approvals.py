"""Maintainers take things back, and nothing is merged past that."""

import pytest

from tests.forges.hosted import Hosted, stands
from tests.support.world import rejecting


@pytest.fixture
def on_github(world, github):
    return Hosted(world, github)


def test_an_approval_that_a_cancel_follows_is_not_acted_on(on_github):
    task = on_github.propose()
    for words in (f"approve {task['head']}", "cancel"):
        on_github.site.say(on_github.pr, f"/agent-flow {words}")

    on_github.serve_until("cancelled")

    assert on_github.on_base() == "hi"


def test_a_hold_stops_an_approval_that_was_waiting_for_ci(on_github):
    site = on_github.site
    on_github.configure(forge="ci = true")
    site.open_issue()
    task = on_github.serve_until("ci")
    site.review(task["source"]["pr"], "approve")
    site.say(task["source"]["pr"], "/agent-flow hold")
    site.report(task["head"], "success")

    on_github.serve_until("approval")

    assert (stands(on_github.serve()), on_github.on_base()) == ("approval", "hi")


@pytest.mark.thorough
def test_an_approval_that_is_dismissed_while_ci_runs_again_does_not_merge(world, gitea):
    hosted = Hosted(world, gitea)
    head = hosted.propose()["head"]
    gitea.report(head, "pending")
    gitea.review(hosted.pr, "approve")
    hosted.serve_until("ci")
    review = gitea.forge.reviews(hosted.pr)[-1].id
    gitea.api("maintainer", "POST", f"/pulls/{hosted.pr}/reviews/{review}/dismissals", {"message": "A mistake"})
    gitea.report(head, "success")

    assert "has been dismissed" in hosted.serve_until("approval")["merge_problem"]

    for words in ("/login takes an empty password", "Add a test"):
        gitea.review(hosted.pr, "request_changes", words)
    hosted.script(reviewer=[{"reply": {"status": "request_changes"}, "prior": "still_present"}])
    assert [finding["issue"] for finding in hosted.serve()["findings"]] == [
        "/login takes an empty password",
        "Add a test",
    ]


def test_a_commit_that_a_maintainer_took_off_the_branch_is_not_pushed_back(on_github):
    site = on_github.site
    on_github.configure("[limits]\nrounds = 1")
    task = on_github.propose()
    on_github.serve_until("approval", head=on_github.noticed(site.push(task["branch"], {"dump.txt": "private\n"})))
    on_github.script(reviewer=[rejecting()])
    on_github.do("rework", 1, "-m", "Again")
    on_github.serve_until("operator")
    site.git(on_github.repo, "push", "-f", site.git_url, f"{task['head']}:refs/heads/{task['branch']}")
    on_github.script()

    on_github.do("resolve", 1, "accept")

    assert on_github.serve_until("approval")["head"] == site.tip(task["branch"]) != task["head"]
    assert "dump.txt" not in site.read(task["branch"], "log", "--name-only")
