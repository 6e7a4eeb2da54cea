"""Pull requests that land through GitHub's merge queue."""

import pytest

from orchestrator.actions.pause import pause
from orchestrator.bootstrap import open_project
from orchestrator.destinations.merge_group import MergeGroup
from orchestrator.domain.errors import ForgeUnavailable
from orchestrator.forges.base import MergeBlocked
from tests.forges.hosted import stands


@pytest.fixture
def site(github):
    return github


def approved(hosted, checks=("tests",), **rules):
    task = hosted.propose()
    hosted.site.protect(checks=checks, queue="SQUASH", **rules)
    hosted.site.report(task["head"], "success")
    hosted.site.review(hosted.pr, "approve")


def group_of(hosted, number=None):
    """Lets the queue work. Returns the commit that it tests, or None if the pull request is not in it."""
    state = hosted.site.double.state
    state.run_queue()
    return state.pulls[number or hosted.pr].get("_entry", {}).get("group")


def queued(hosted, **rules):
    approved(hosted, **rules)
    assert "merge queue" in hosted.serve()["merge_problem"]
    return group_of(hosted)


def finish(hosted, group, state):
    hosted.site.report(group, state, "1 != 2")
    group_of(hosted)
    return hosted.serve()


def test_an_approved_pull_request_is_queued_and_followed_until_it_lands(hosted, site):
    group = queued(hosted, classic=True)
    assert (stands(hosted.serve()), hosted.on_base()) == ("ci", "hi")

    task = finish(hosted, group, "success")

    assert (stands(task), task["merged"]) == ("done", group)
    assert "by hand" not in hosted.flow("logs", "1").out
    assert {status.state for status in site.forge.statuses(task["head"])} == {"passed"}


def test_only_the_named_commit_is_queued(hosted, site):
    approved(hosted)

    with pytest.raises(MergeBlocked):
        site.forge.enqueue(hosted.pr, site.tip(site.base))

    site.forge.enqueue(hosted.pr, site.tip("agent/task-1"))
    assert site.forge.queue_standing(hosted.pr).is_queued


@pytest.mark.thorough
def test_a_check_that_fails_in_the_queue_goes_to_the_implementer(hosted, site):
    task = finish(hosted, queued(hosted), "failure")

    assert (stands(task), task["round"]) == ("ci", 2)
    assert "1 != 2" in hosted.calls("implementer")[1].prompt


@pytest.mark.parametrize("reason", ["manual", "fails on main too"])
@pytest.mark.thorough
def test_any_other_removal_is_shown_and_needs_a_new_approval(hosted, site, reason):
    group = queued(hosted)
    if reason == "manual":
        site.double.state.dequeue(hosted.pr, reason)
    else:
        site.report(site.tip(site.base), "failure")
        finish(hosted, group, "failure")

    task = hosted.serve()

    assert (stands(task), task["round"], group_of(hosted)) == ("approval", 1, None)
    assert reason in task["merge_problem"]


@pytest.mark.thorough
def test_a_conflict_in_the_queue_goes_to_the_conflict_round(hosted, site):
    queued(hosted)
    moved = site.push(site.base, {"greeting.txt": "hey\n"})
    assert group_of(hosted) is None

    assert hosted.serve()["base"] == moved


@pytest.mark.parametrize(
    "command", ["hold", *(pytest.param(c, marks=pytest.mark.thorough) for c in ("cancel", "rework -m Again", "take"))]
)
def test_a_command_takes_it_out_of_the_queue_with_no_daemon_running(hosted, site, command):
    queued(hosted)

    hosted.do(*command.split(), 1)

    assert group_of(hosted) is None


@pytest.mark.parametrize("by_daemon", [False, pytest.param(True, marks=pytest.mark.thorough)])
def test_a_pause_takes_it_out_of_the_queue_and_keeps_the_approval(hosted, site, by_daemon):
    queued(hosted)

    if by_daemon:
        pause(open_project(hosted.repo))
        assert stands(hosted.serve()) == "operator"
    else:
        hosted.do("pause")
    assert group_of(hosted) is None

    hosted.do("unpause")
    hosted.serve()
    assert group_of(hosted) is not None


@pytest.mark.thorough
def test_a_pause_does_not_save_the_approval_of_one_that_a_person_has_removed(hosted, site):
    queued(hosted)
    site.double.state.dequeue(hosted.pr, "manual")

    hosted.do("pause")
    hosted.do("unpause")

    assert (stands(hosted.serve()), group_of(hosted)) == ("approval", None)


@pytest.mark.thorough
def test_switching_automatic_merges_off_takes_it_out_of_the_queue(hosted, site):
    site.protect(queue="SQUASH")
    hosted.configure('[merge]\npolicy = "auto"\nveto_window = 0', gate="true")
    site.open_issue()
    assert "merge queue" in hosted.serve()["merge_problem"]
    assert "gates never ran on" in hosted.last_log

    hosted.configure(gate="true")
    task = hosted.serve()

    assert (stands(task), site.double.state.queued()) == ("approval", [])
    assert "no longer `auto`" in task["merge_problem"]


@pytest.mark.thorough
def test_a_hold_that_comes_after_the_queues_merge_says_so(hosted, site):
    site.report(queued(hosted), "success")
    group_of(hosted)

    assert hosted.do("hold", 1, code=1)["error"]["code"] == "already_merged"
    assert stands(hosted.serve()) == "done"


@pytest.mark.parametrize("how", ["comment", "dismissal"])
@pytest.mark.thorough
def test_a_maintainer_who_steps_in_on_the_forge_takes_it_out_of_the_queue(hosted, site, how):
    queued(hosted)
    if how == "comment":
        site.say(hosted.pr, "/agent-flow hold")
    else:
        site.double.state.pulls[hosted.pr]["_reviews"][-1]["state"] = "DISMISSED"

    assert (stands(hosted.serve()), group_of(hosted)) == ("approval", None)


@pytest.mark.thorough
def test_a_step_that_is_cut_short_after_queueing_finds_its_entry(hosted, site, monkeypatch):
    approved(hosted)
    waiting = MergeGroup.waiting

    def cut_short(self):
        monkeypatch.setattr(MergeGroup, "waiting", waiting)
        site.say(hosted.pr, "/agent-flow hold")
        raise ForgeUnavailable("transient", "cut short")

    monkeypatch.setattr(MergeGroup, "waiting", cut_short)

    hosted.serve_until("approval")
    events = site.double.state.pulls[hosted.pr]["_queue_events"]
    assert [event.get("reason") for event in events] == [None, "manual"]


@pytest.mark.thorough
def test_a_daemon_that_is_killed_as_it_queues_still_takes_it_out_for_a_pause(hosted, site, monkeypatch):
    approved(hosted)
    enqueue = site.double.state.enqueue
    monkeypatch.setattr(site.double.state, "enqueue", lambda *args: (enqueue(*args), daemon.kill()))
    daemon = hosted.start_daemon()
    daemon.wait(120)
    assert group_of(hosted) is not None

    hosted.do("pause")

    assert (stands(hosted.serve()), group_of(hosted)) == ("operator", None)


def behind_another(hosted, content, gate):
    """Queued, with our status required, behind a person's pull request. Returns that one's number."""
    site = hosted.site
    hosted.configure("[evidence]\nbudget = 0", gate=gate)
    approved(hosted, checks=["tests", "agent-flow"])
    theirs = site.push("other", {"other.txt": content}, start=site.base)
    ahead = site.open_pull("other")
    for name in ("tests", "agent-flow"):
        site.report(theirs, "success", name=name)
    site.double.state.enqueue("maintainer", ahead, None)
    hosted.serve()
    return ahead


@pytest.mark.thorough
def test_behind_a_broken_pull_request_it_waits_in_its_place_and_is_checked_again_when_that_leaves(hosted, site):
    ahead = behind_another(hosted, "broken", gate="! grep -q broken other.txt")
    group = group_of(hosted)
    waiting = hosted.serve()
    assert "ahead of it" in waiting["merge_problem"]
    assert hosted.serve()["epoch"] == waiting["epoch"]
    assert (group_of(hosted), site.forge.statuses(group)) == (group, [])

    site.double.state.dequeue(ahead, "failed_checks")
    group = group_of(hosted)
    hosted.serve()
    task = finish(hosted, group, "success")

    assert (stands(task), task["round"]) == ("done", 1)


@pytest.mark.parametrize(
    ("other", "outcome"), [("fine", "done"), pytest.param("broken", "ci", marks=pytest.mark.thorough)]
)
def test_our_required_status_goes_on_a_group_only_once_the_gates_pass_on_its_tree(hosted, site, other, outcome):
    ahead = behind_another(hosted, other, gate="! { grep -q broken other.txt && grep -q 'round 1' greeting.txt; }")
    group = group_of(hosted)
    # If the one ahead is a task of ours, its build cache waits here for it to land.
    offer = hosted.state / "builds/offers" / site.double.state.git("rev-parse", "other^{tree}")
    offer.mkdir(parents=True)
    (hosted.state / "builds/born").touch()

    assert hosted.serve()["round"] == 1
    assert offer.exists()
    assert [status.state for status in site.forge.statuses(group)] == ["passed"] * (other == "fine")
    for name in ("tests", "agent-flow"):
        site.report(group_of(hosted, ahead), "success", name=name)
    task = finish(hosted, group, "success")

    assert stands(task) == outcome
    assert task["round"] == (1 if other == "fine" else 2)
    assert hosted.on_base() == ("hello, round 1" if other == "fine" else "hi")
