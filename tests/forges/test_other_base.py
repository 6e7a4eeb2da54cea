"""`--base` with a forge."""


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
