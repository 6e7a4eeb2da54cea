"""Which earlier verdicts count at a push, so that it costs nothing, and which do not."""

import pytest

from orchestrator.bootstrap import open_project
from tests.support.marks import cases
from tests.support.world import rejecting

thorough = pytest.mark.thorough


def test_approvals_of_uncommitted_work_and_of_a_branch_add_up(user):
    user.commit({"a.txt": "a\n"})
    user.git("push", "origin", "feature")
    user.commit({"a.txt": "a, better\n"})
    user.do("review")
    user.write({"b.txt": "b\n"})
    user.do("review")
    user.commit({"b.txt": "b\n"})

    assert user.statuses("origin", "feature") == ["already_approved"]
    assert len(user.calls()) == 2


def test_an_approval_of_the_last_commit_does_not_cover_the_one_before(user):
    user.commit({"faulty.txt": "x\n"})
    user.commit({"fine.txt": "y\n"})
    user.do("review", "--base", "HEAD^")

    assert user.reviewed("origin", "feature") == ["faulty.txt"]


def by_one_lens(user):
    user.do("review", "--lens", "adversarial")


def under_another_config(user):
    config = (user.repo / "agent-flow.toml").read_text()
    user.write({"agent-flow.toml": f"{config}\n[limits]\nrounds = 9"})
    user.do("review")
    user.write({"agent-flow.toml": config})


def then_only_a_delta(user):
    under_another_config(user)
    assert user.do("review")["mode"] == "delta"


def then_refused(user):
    user.do("review")
    user.commit({"greeting.txt": "hello again\n"})
    user.script(reviewer=[rejecting()])
    user.do("review", code=1)


WEAKER = [by_one_lens, under_another_config, then_only_a_delta, then_refused]


@pytest.mark.parametrize("approve", cases(WEAKER, thorough=WEAKER[:3]))
def test_a_weaker_or_overruled_approval_does_not_count(user, approve):
    user.commit({"a.txt": "a\n", "greeting.txt": "hello\n"})
    approve(user)
    user.script(reviewer=[rejecting()])

    result = user.push("origin", "feature", code=1)

    assert result["coverage"]["files"] == ["a.txt", "greeting.txt"]
    assert result["mode"] == ("delta" if approve is then_refused else "full")


@thorough
def test_an_approval_from_an_older_base_does_not_cover_a_file_that_it_never_showed(user):
    user.commit({"guard.txt": "x\n"})
    user.git("push", "origin", "feature")
    user.git("rm", "-q", "guard.txt")
    user.commit({"a.txt": "a\n"})
    user.do("review")

    assert user.reviewed("origin", "feature") == ["guard.txt"]


@pytest.mark.parametrize("how", ["merge -X ours --no-edit", pytest.param("reset --soft", marks=thorough)])
def test_an_approval_does_not_cover_undoing_what_the_base_gained_since(user, how):
    user.commit({"greeting.txt": "ours\n"})
    user.do("review")
    user.move_base({"greeting.txt": "their fix\n"})
    user.git(*how.split(), "main")
    user.git("commit", "--allow-empty", "-qm", "Catch up")
    user.script(reviewer=[rejecting()])

    assert user.reviewed("origin", "feature", code=1) == ["greeting.txt"]


@thorough
def test_pushing_refused_commits_again_asks_nobody_again(user):
    user.commit({"greeting.txt": "hello\n"})
    user.script(reviewer=[rejecting(), {}])
    first = user.push("origin", "feature", code=1)

    assert user.push("origin", "feature", code=1)["findings"] == first["findings"]
    assert len(user.calls()) == 1


@thorough
@pytest.mark.parametrize("their_file", ["greeting.txt", "other.txt"])
def test_a_review_against_a_stale_base_covers_a_merge_unless_that_dropped_their_work(user, their_file):
    user.commit({"greeting.txt": "ours\n"})
    user.move_base({their_file: "their fix\n"})
    user.git("branch", "-f", "main", "main^")
    user.git("merge", "-X", "ours", "--no-edit", "origin/main")
    user.do("review")

    assert user.statuses("origin", "feature") == ["reviewed" if their_file == "greeting.txt" else "already_approved"]


@thorough
def test_nor_does_an_approval_cover_undoing_a_colleagues_push_to_the_branch(user):
    user.commit({"greeting.txt": "their fix\n"})
    user.git("push", "origin", "feature")
    user.git("reset", "--hard", "main")
    user.commit({"greeting.txt": "ours\n"})
    user.do("review")
    user.git("merge", "-X", "ours", "--no-edit", "origin/feature")

    assert user.reviewed("origin", "feature") == ["greeting.txt"]


@pytest.mark.parametrize("scope", ["working-tree", pytest.param("branch", marks=thorough)])
def test_files_that_a_review_refused_get_no_second_opinion_by_being_pushed(user, scope):
    user.commit({"a.txt": "a\n"})
    if scope == "branch":
        user.git("push", "origin", "feature")
        user.commit({"greeting.txt": "hello\n"})
    user.write({"greeting.txt": "hello\n"})
    user.script(reviewer=[rejecting(), {}])
    assert user.do("review", code=1)["target"]["scope"] == scope
    if scope == "working-tree":
        user.git("commit", "-qam", "Greet")
    user.script()

    assert user.push("origin", "feature", code=1)["findings"][0]["state"] == "open"
    assert len(user.calls()) == 1
    assert user.do("review", "--reject", "F1")["findings"][0]["state"] == "dismissed"
    after = user.push("origin", "feature")["coverage"]
    assert (after and after["files"]) == (["a.txt"] if scope == "working-tree" else None)


@thorough
def test_a_finding_in_what_the_remote_has_already_does_not_stop_other_files(user):
    user.commit({"greeting.txt": "hello\n"})
    user.git("push", "origin", "feature")
    user.commit({"a.txt": "a\n"})
    user.script(reviewer=[rejecting()])
    user.do("review", code=1)
    user.script()

    assert user.reviewed("origin", "feature") == ["a.txt"]


@thorough
def test_reject_is_about_the_stopped_push_though_its_review_is_not_the_latest(user):
    user.commit({"greeting.txt": "hello\n"})
    user.script(reviewer=[rejecting()])
    user.push("origin", "feature", code=1)
    user.write({"greeting.txt": "something else\n"})
    user.do("review", code=1)
    user.push("origin", "feature", code=1)
    user.script()

    assert user.do("review", "--reject", "F1")["target"]["scope"] == "push"


@thorough
def test_a_repeated_push_under_full_keeps_its_approval_until_another_review_refuses(user):
    lines = f"HEAD {user.commit({'greeting.txt': 'hello'})} refs/heads/feature {'0' * 40}\n".encode()
    for _ in range(2):
        user.feed(lines)
        user.do("review", "--pre-push", "--full")
    assert len(user.calls()) == 1

    user.script(reviewer=[rejecting()])
    user.do("review", "--lens", "adversarial", code=1)
    user.push("origin", "feature", flags=["--full"], code=1)


@thorough
def test_an_approval_counts_however_many_reviews_came_after_it(user):
    user.commit({"a.txt": "a\n"})
    user.do("review")
    reviews = open_project(user.repo).store.reviews
    (approved,) = reviews.latest()
    for number in range(60):
        reviews.begin(approved.target.but(branch=f"other-{number}"))

    assert user.statuses("origin", "feature") == ["already_approved"]


@thorough
def test_a_later_review_takes_back_a_tasks_approval_too(user):
    user.git("switch", "-q", "main")
    user.do("approve", user.run()["id"])
    user.script(reviewer=[rejecting()])
    user.do("review", code=1)

    assert user.push("origin", "main", code=1)["verdict"] == "request_changes"
