"""The commits of a pull request follow the repository's rules, under the token's account."""

import re
from contextlib import closing

import pytest

from tests.forges.fixtures import SITES
from tests.support.signing import SshKey
from tests.support.world import rejecting


@pytest.fixture(params=[pytest.param(kind, marks=pytest.mark.thorough) if kind == "gitea" else kind for kind in SITES])
def site(request):
    return request.getfixturevalue(request.param)


def test_every_pushed_commit_has_a_checked_message_a_signoff_and_a_signature(hosted, site):
    hosted.script(implementer=[{"reply": {"commit_message": "feat: greet"}}], reviewer=[rejecting(), {}])
    with closing(SshKey(hosted.world)) as key:
        key.set("commit.gpgsign", "false")
        hosted.configure('[commit]\nsubject = "^feat: "\nsignoff = true\nsign = true')
        task = hosted.propose()
        theirs = hosted.noticed(site.push(task["branch"], {"theirs.txt": "mine\n"}))
        hosted.do("rework", 1, "-m", "Once more")
        head = hosted.serve_until("approval", round=3)["head"]

        pushed = hosted.git("rev-list", f"{task['base']}..{site.tip(task['branch'])}").split()
        assert pushed[:3] == [head, theirs, task["head"]]
        ours = [commit for commit in pushed if commit != theirs]
        assert [key.has_signed(commit) for commit in ours] == [True] * 3
    author = hosted.git("log", "-1", "--format=%an <%ae>", head)
    for commit in ours:
        assert hosted.git("log", "-1", "--format=%B", commit) == f"feat: greet\n\nSigned-off-by: {author}"
    if site.kind == "gitea":
        assert site.api("maintainer", "GET", f"/git/commits/{head}")["author"]["login"] == site.forge.me
    else:
        assert re.fullmatch(r"bot <\d+\+bot@users\.noreply\.127\.0\.0\.1>", author)
    assert hosted.pull()["title"] == "feat: greet"
    assert "feat: greet\n\nMake the greeting friendlier." in hosted.pull()["body"]

    hosted.do("approve", 1, "-m", "feat: say hello")
    assert site.read(site.base, "log", "-1", "--format=%s") == f"feat: say hello (#{hosted.pr})"


def test_the_pull_requests_number_gives_way_to_a_rule_for_how_a_subject_ends(hosted, site):
    hosted.script(implementer=[{"reply": {"commit_message": "Greet T-7"}}])
    hosted.configure('[commit]\nsubject = " T-[0-9]+$"')
    hosted.propose()

    hosted.do("approve", 1)

    assert site.read(site.base, "log", "-1", "--format=%s") == "Greet T-7"
