"""A maintainer's stop counts, however late a poll would have seen it."""

import pytest

from orchestrator.actions import tasks
from orchestrator.bootstrap import open_project
from orchestrator.forge_sync.poller import Poller
from tests.forges.hosted import stands

AUTO = '[merge]\npolicy = "auto"\nveto_window = 0\n'
PARTS = [{"title": title, "text": "Add a file.", "criteria": ["It is there"]} for title in ("One", "Two")]
OWN_FILES = {f"implementer {number}": [{"write": {f"{number}.txt": "new\n"}}] for number in (2, 3)}


@pytest.fixture
def site(github):
    return github


def serve_with_no_poll(hosted):
    with hosted.monkeypatch.context() as patch:
        patch.setattr(Poller, "tick", lambda *args, **options: None)
        return hosted.serve()


def open_the_veto_windows(hosted, site):
    for task in hosted.tasks():
        if task["head"]:
            site.report(task["head"], "success")
    Poller(open_project(hosted.repo)).tick()


def split(hosted, site, toml="", forge="", **script):
    hosted.configure(f"{toml}\n[planner]", forge=forge, gate="true")
    hosted.script(planner=[{"reply": {"status": "split", "parts": PARTS}}], **(OWN_FILES | script))
    issue = site.open_issue()
    hosted.serve_until("operator")
    site.say(issue, "/agent-flow resolve accept")
    hosted.serve()
    return issue


@pytest.mark.parametrize(("verb", "outcome"), [("hold", "approval"), ("cancel", "cancelled")])
def test_a_stop_that_comes_with_green_ci_stops_an_approval_that_waited_for_it(hosted, site, verb, outcome):
    head = hosted.propose()["head"]
    site.report(head, "pending")
    site.review(hosted.pr, "approve")
    hosted.serve_until("ci")
    site.next_second()
    site.say(hosted.pr, f"/agent-flow {verb}")
    site.report(head, "success")

    assert (stands(hosted.serve()), hosted.on_base(), hosted.posts(hosted.pr, "reply")) == (outcome, "hi", [])


def test_an_issue_that_is_closed_after_an_approval_stops_the_merge(hosted, site):
    hosted.propose()
    tasks.approve(open_project(hosted.repo), 1)
    site.edit(hosted.issue, state="closed")

    assert (stands(hosted.serve()), hosted.on_base()) == ("cancelled", "hi")


def test_a_hold_that_the_merge_step_finds_first_still_holds_after_the_next_push(hosted, site):
    hosted.configure(AUTO, forge="ci = true", gate="true")
    site.open_issue()
    task = hosted.serve_until("ci")
    open_the_veto_windows(hosted, site)
    site.say(task["source"]["pr"], "/agent-flow hold")
    serve_with_no_poll(hosted)
    hosted.serve()

    site.report(site.push(task["branch"], {"more.txt": "more\n"}), "success")

    assert (stands(hosted.serve()), hosted.task()["round"], hosted.on_base()) == ("approval", 2, "hi")


def test_closing_an_issue_that_was_split_stops_its_parts(hosted, site):
    issue = split(hosted, site, AUTO, "ci = true")
    open_the_veto_windows(hosted, site)
    before = site.tip("main")
    site.edit(issue, state="closed")

    serve_with_no_poll(hosted)
    hosted.serve()

    assert (site.tip("main"), [stands(task) for task in hosted.tasks()]) == (before, ["cancelled"] * 3)


def test_a_parts_question_is_on_the_issue_which_stays_open_while_nothing_is_merged(hosted, site):
    asks = {"reply": {"status": "needs_human", "question": "Tabs or spaces?"}}
    issue = split(hosted, site, 'merge.policy = "never"', **{"implementer 2": [asks, *OWN_FILES["implementer 2"]]})
    assert sum("Tabs or spaces?" in post for post in hosted.posts(issue)) == 1

    hosted.do("resolve", 2, "retry", "-m", "Spaces.")
    hosted.serve()
    hosted.do("approve", 2, 3)
    hosted.serve()

    assert ([stands(task) for task in hosted.tasks()], site.forge.issue(issue).is_open) == (["done"] * 3, True)
