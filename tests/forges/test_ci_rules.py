"""Checks that should not cost a round: ignored, waived, red on the base, unseen, or kept away by a conflict."""

import pytest

from orchestrator.bootstrap import open_project
from orchestrator.forge_sync.poller import Poller
from tests.forges.hosted import stands


@pytest.fixture
def site(github):
    return github


def pushed(hosted, toml="", forge=""):
    """The head of a pull request that waits for CI."""
    hosted.configure(toml, forge=f"ci = true\n{forge}", gate="true")
    hosted.site.open_issue()
    task = hosted.serve()
    hosted.pr = task["source"]["pr"]
    return task["head"]


def flags(task):
    return " ".join(flag["detail"] for flag in task["flags"])


def test_an_ignored_check_does_not_count_unless_it_is_required(hosted, site):
    head = pushed(hosted, forge='ignore_checks = ["Vercel*"]')
    site.report(head, "failure", name="Vercel - docs")
    assert stands(hosted.serve()) == "ci", "an ignored check is no sign that CI has started"
    site.report(head, "pending", name="Vercel - app")
    site.protect(checks=["Vercel - app"])
    assert stands(hosted.serve()) == "ci"

    site.report(head, "success", name="Vercel - app")
    task = hosted.serve()

    assert (stands(task), task["round"]) == ("approval", 1)


@pytest.mark.parametrize(
    ("state", "toml", "kind"),
    [
        ("failure", "[limits]\nrepairs = 1", "max_rounds"),
        pytest.param("failure", "", "non_converging", marks=pytest.mark.thorough),
        pytest.param("pending", "", "step_timeout", marks=pytest.mark.thorough),
    ],
)
def test_accept_waives_an_optional_check_for_that_commit(hosted, site, state, toml, kind):
    hosted.script(implementer=[{}, {"write": {}}])
    site.report(pushed(hosted, toml), state, name="preview")
    hosted.configure(toml, forge="ci_timeout = 0.01", gate="true")
    assert hosted.serve()["escalation"]["kind"] == kind

    hosted.do("resolve", 1, "accept")
    task = hosted.serve()

    assert (stands(task), task["override"], task["verdict"]) == ("approval", kind, "approve")
    assert "preview" in flags(task)
    assert stands(hosted.do("approve", 1)) == "done"


@pytest.mark.thorough
def test_a_waiver_covers_no_required_check_and_no_later_commit(hosted, site):
    head = pushed(hosted, "[limits]\nrepairs = 1")
    site.protect(checks=["tests"])
    for name in ("tests", "preview"):
        site.report(head, "failure", name=name)
    hosted.serve()
    hosted.do("resolve", 1, "accept")
    assert hosted.serve()["escalation"]["summary"].endswith("CI failed: ci:tests")

    hosted.do("resolve", 1, "retry")
    site.report(hosted.serve()["head"], "failure", name="preview")

    assert hosted.serve()["escalation"]["summary"].endswith("CI failed: ci:preview")


def test_an_optional_check_that_is_red_on_the_base_costs_no_round_but_needs_a_person(hosted, site):
    head = pushed(hosted, '[merge]\npolicy = "auto"\nveto_window = 0')
    for commit in (site.tip(site.base), head):
        site.report(commit, "failure", name="audit")

    task = hosted.serve()

    assert (stands(task), task["round"]) == ("approval", 1)
    assert flags(task) == "audit fails, as it does on main"


@pytest.mark.thorough
def test_a_required_check_that_is_red_on_the_base_waits_until_that_is_mended(hosted, site):
    head = pushed(hosted)
    site.protect(checks=["tests"])
    for commit in (site.tip(site.base), head):
        site.report(commit, "failure")
    task = hosted.serve()
    assert (stands(task), task["round"]) == ("ci", 1)
    assert "fails on main too" in task["merge_problem"]

    site.report(mended := site.push(site.base, {"fix.txt": "fixed\n"}), "success")
    task = hosted.serve()

    assert (stands(task), task["base"], len(hosted.calls("implementer"))) == ("ci", mended, 1)


def test_a_required_check_that_the_token_cannot_read_is_flagged_and_left_to_github(hosted, site):
    state = site.double.state
    site.protect(checks=["buildkite"], classic=True)
    head = pushed(hosted)
    state.unreadable = {"checks"}
    state.run_check(head, "buildkite", "failure")
    assert "the token cannot read it" in flags(hosted.serve())

    hosted.monkeypatch.setenv("BOT_TOKEN", site.tokens["maintainer"])  # GitHub would let this one merge.
    assert "cannot read" in hosted.do("approve", 1, code=1)["error"]["message"]
    hosted.monkeypatch.setenv("BOT_TOKEN", site.tokens["bot"])
    state.run_check(head, "buildkite", "success")

    assert stands(hosted.serve()) == "done"


def test_a_pull_request_that_gets_no_ci_because_it_conflicts_goes_to_the_conflict_round(hosted, site):
    """github/docs, events-that-trigger-workflows.md: no `pull_request` workflow runs while there is a conflict."""
    pushed(hosted)
    moved = site.push(site.base, {"greeting.txt": "hey\n"})

    task = hosted.serve()

    assert (stands(task), task["round"], task["base"]) == ("ci", 2, moved)
    assert "conflict" in hosted.calls("implementer")[1].prompt


@pytest.mark.thorough
def test_a_conflict_that_only_github_sees_needs_no_implementer(hosted, site):
    site.push(site.base, {".gitattributes": "greeting.txt merge=union\n"})
    pushed(hosted)
    moved = site.push(site.base, {"greeting.txt": "hey\n"})

    task = hosted.serve()

    assert (stands(task), task["base"], len(hosted.calls("implementer"))) == ("ci", moved, 1)


@pytest.mark.thorough
def test_a_check_that_turns_red_in_the_veto_window_stops_the_merge_though_the_base_excuses_it(hosted, site):
    head = pushed(hosted, '[merge]\npolicy = "auto"\nveto_window = 0')
    site.report(head, "success", name="audit")
    Poller(open_project(hosted.repo)).tick()
    assert stands(hosted.task()) == "veto"
    for commit in (site.tip(site.base), head):
        site.report(commit, "failure", name="audit")

    assert (stands(hosted.serve()), hosted.on_base()) == ("approval", "hi")
