"""`--base` with a forge."""

import pytest

from tests.forges.hosted import Hosted, stands


@pytest.mark.thorough
def test_the_tasks_own_base_says_which_checks_count(world, github):
    hosted = Hosted(world, github)
    hosted.configure(forge="ci = true")
    github.push("release/1", {"agent-flow.toml": (hosted.repo / "agent-flow.toml").read_text()}, start=github.base)
    hosted.configure(forge='ci = false\nignore_checks = ["tests"]')
    hosted.do("add", "Greet", "--base", "release/1")

    github.report(hosted.serve()["head"], "pending")

    assert stands(hosted.serve()) == "ci"
    assert "release/1 is not protected" in hosted.flow("logs", "1").out


def test_a_branch_that_only_the_forge_has_gets_the_pull_request_and_judges_it(hosted, site):
    usual = (hosted.repo / "agent-flow.toml").read_text()
    site.read(site.base, "push", "-q", "origin", "HEAD:refs/heads/release")
    site.push("release", {"agent-flow.toml": usual.replace('name = "general"', 'name = "keeper"')})
    before = site.tip(site.base)
    assert "The forge has no branch" in hosted.do("add", "Greet", "--base", "nowhere", code=2)["error"]["message"]

    hosted.do("add", "--issue", site.open_issue(labelled=False), "--base", "release")
    hosted.serve_until("approval")
    merged = hosted.do("approve", 1)["merged"]

    assert [call.name for call in hosted.calls("reviewer")] == ["keeper"]
    assert site.tip("release") == merged
    assert site.tip(site.base) == before
