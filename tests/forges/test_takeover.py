"""A task with a pull request, in the operator's hands."""

import pytest


@pytest.mark.parametrize("site", ["github"], indirect=True)
def test_what_is_handed_back_joins_what_was_pushed_meanwhile_and_rewrites_none_of_it(hosted, site):
    proposed = hosted.propose()
    checkout = hosted.do("take", proposed["id"])["checkout"]
    site.push(proposed["branch"], {"theirs.txt": "theirs\n"})
    assert hosted.serve()["waiting_for"] == "handback"
    assert "by hand" in hosted.posts(hosted.pr, "status")[0]

    hosted.git("-C", checkout, "commit", "-q", "--amend", "-m", "Rewritten")
    assert "The pull request has" in hosted.do("handback", proposed["id"], code=1)["error"]["message"]
    hosted.git("-C", checkout, "reset", "-q", proposed["head"])
    hosted.git("-C", checkout, "mv", "other.txt", "mine.txt")
    hosted.git("-C", checkout, "commit", "-qm", "Rename it")
    hosted.do("handback", proposed["id"])
    task = hosted.serve_until("approval")

    assert (site.tip(task["branch"]), len(hosted.calls("implementer"))) == (task["head"], 1)
    assert hosted.calls("reviewer")[-1].context["files"] == ["greeting.txt", "mine.txt", "theirs.txt"]
