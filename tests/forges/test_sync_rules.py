"""Rules that do not differ between forges, on the quicker one."""

import pytest

from orchestrator.bootstrap import open_project
from orchestrator.forge_sync import ci
from orchestrator.forge_sync.poller import Poller
from tests.forges.hosted import stands
from tests.support.world import blocker, rejecting, until


@pytest.fixture
def site(github):
    return github


def test_a_label_from_someone_without_write_access_starts_nothing(hosted, site):
    issue = site.open_issue(by="outsider", labelled=False)
    site.label(issue, by="outsider")

    assert (hosted.serve(), hosted.serve()) == (None, None)
    assert ["write access" in post for post in hosted.posts(issue)] == [True]


def test_an_issue_is_run_by_hand_once_and_a_new_label_starts_it_anew(hosted, site):
    site.push("agent/task-7", {"old.txt": "from another store\n"}, start=site.base)
    issue = site.open_issue(labelled=False)
    task = hosted.do("run", "--issue", issue)
    assert (task["id"], stands(task), task["source"]) == (8, "approval", {"issue": issue, "pr": 2})
    errors = [hosted.do("add", "--issue", n, code=code)["error"]["code"] for n, code in ((1, 1), (2, 1), (9, 2))]
    assert errors == ["issue_taken", "not_an_open_issue", "no_such_issue"]

    site.label(issue)
    site.say(issue, "/agent-flow cancel")
    hosted.serve()
    assert (hosted.serve()["id"], site.pulls()[0]["state"]) == (8, "closed")
    site.unlabel(issue)
    site.label(issue)
    assert hosted.serve()["id"] == 9


def test_a_change_that_the_base_already_has_closes_its_pull_request_and_its_issue(hosted, site):
    issue = site.open_issue()
    assert stands(hosted.serve()) == "approval"
    site.push(site.base, {"greeting.txt": hosted.git("show", "agent/task-1:greeting.txt") + "\n"})

    assert hosted.do("approve", 1)["merged"] is None

    assert site.pulls()[0]["state"] == "closed"
    assert not open_project(hosted.repo).forge().issue(issue).is_open
    assert any("Nothing was left to merge" in post for post in hosted.posts(issue))


def test_an_issue_starts_when_those_that_it_depends_on_are_closed(hosted, site):
    hosted.script(implementer=[{}, {"write": {"second.txt": "2\n"}, "sh": "cat greeting.txt"}])
    site.open_issue("Second", "Depends on #2 and #99.")
    site.open_issue("First")
    site.open_issue("Hen", "Depends on #4")
    site.open_issue("Egg", "Blocked by: #3")
    hosted.serve()
    assert [stands(task) for task in hosted.tasks()] == ["dependency", "approval", "operator", "operator"]
    assert "closed: #2." in hosted.posts(1)[0]
    assert "#3, which waits for this task in turn" in hosted.tasks()[3]["escalation"]["summary"]

    site.review(5, "approve")
    hosted.serve()
    assert [stands(task) for task in hosted.tasks()[:2]] == ["approval", "done"]
    assert hosted.calls("implementer")[1].output == "hello, round 1\n"
    assert hosted.do("schedule", 3, "--now")["waiting_for"] is None
    hosted.serve()
    assert [stands(task) for task in hosted.tasks()[2:]] == ["approval", "dependency"]


@pytest.mark.parametrize(("then", "outcome"), [("label", "dependency"), ("close", "approval"), ("accept", "approval")])
def test_a_task_asks_about_an_issue_that_nobody_works_on_until_that_changes(hosted, site, then, outcome):
    first = site.open_issue("First", labelled=False)
    site.open_issue("Second", f"Depends on #{first}")
    hosted.serve()
    assert [task["escalation"]["kind"] for task in hosted.do("inbox")["tasks"]] == ["dependency_stalled"]

    if then == "label":
        site.label(first)
    elif then == "close":
        site.edit(first, state="closed")
    else:
        hosted.do("resolve", 1, "accept")
    hosted.serve()

    assert stands(hosted.tasks()[0]) == outcome


def test_a_task_asks_about_an_issue_that_was_closed_as_not_planned(hosted, site):
    first = site.open_issue("First")
    site.open_issue("Second", f"Depends on #{first}")
    hosted.serve()

    site.edit(first, state="closed", state_reason="not_planned")
    hosted.serve()

    assert "closed as not planned" in hosted.tasks()[1]["escalation"]["summary"]


def test_ci_that_has_not_started_is_told_from_none_and_waited_for_up_to_a_limit(hosted, site):
    def awaited(forge=""):
        hosted.configure(forge=forge)
        project = open_project(hosted.repo)
        return ci.read(project, project.store.task(1)).awaited

    task = hosted.propose()
    assert (awaited(), awaited("ci_grace = 600")) == ("", "checks may still show up")
    site.report(task["base"], "success")
    assert ("main has some" in awaited(), awaited("ci = false")) == (True, "")
    site.push(task["branch"], {".github/workflows/ci.yml": "on: pull_request\n"})
    hosted.configure()
    assert (stands(hosted.serve()), "there is .github/workflows/ci.yml" in awaited()) == ("ci", True)
    site.protect(checks=["tests"])
    assert awaited("ci = false") == "the required tests has not started"

    hosted.configure(forge="ci_timeout = 0.01")
    task = hosted.serve()
    assert (task["escalation"]["kind"], task["escalation"]["options"]) == ("step_timeout", ["retry", "cancel"])
    site.report(task["head"], "success")
    site.say(hosted.pr, "/agent-flow resolve retry")
    assert (stands(hosted.serve()), len(hosted.calls("implementer"))) == ("approval", 1)


def test_a_failed_job_is_rerun_once_and_ci_that_stays_red_ends_in_a_question(hosted, site):
    hosted.configure("[limits]\nrepairs = 2", forge="ci_grace = 600")
    site.open_issue()
    state, head = site.double.state, hosted.serve()["head"]
    workflow = state.run_job(head, "unit (3.11)", "failure", "A flake.")
    assert [(stands(task), task["round"]) for task in (hosted.serve(), hosted.serve())] == [("ci", 1)] * 2

    state.run_job(head, "unit (3.11)", "failure", "\x1b[31mAssertionError: 1 != 2")
    site.report(hosted.serve()["head"], "failure")
    assert "AssertionError: 1 != 2" in hosted.calls("implementer")[1].prompt
    assert (workflow["run_attempt"], hosted.serve()["escalation"]["kind"]) == (2, "max_rounds")


def test_an_approval_that_github_moves_to_a_newer_commit_does_not_count(hosted, site):
    task = hosted.propose()
    site.review(hosted.pr, "approve")
    site.push(site.base, {"newer.txt": "new\n"})
    updated = site.push(task["branch"], merging=site.base)
    assert site.forge.reviews(hosted.pr)[0].commit == updated

    task = hosted.serve()
    assert (stands(task), task["head"], hosted.on_base()) == ("approval", updated, "hi")


def test_a_push_during_a_round_is_merged_in_and_a_conflict_goes_to_the_implementer(hosted, site):
    hosted.script(
        implementer=[{}, {"wait_for": "pushed"}, {"write": {}, "sh": "cat greeting.txt; echo both > greeting.txt"}]
    )
    task = hosted.propose()
    hosted.do("rework", 1, "-m", "Again.")
    child = hosted.spawn("resume", "1")
    until(lambda: len(hosted.calls("implementer")) == 2)
    theirs = site.push(task["branch"], {"greeting.txt": "theirs\n", ".ci/run": "x\n"})
    (hosted.stage / "pushed").touch()

    assert child.wait() == 0, child.stdout.read()
    assert "<<<<<<<" in hosted.calls("implementer")[2].output
    assert theirs in site.read(task["branch"], "rev-list", "HEAD")
    assert site.read(task["branch"], "show", "HEAD:greeting.txt") == "both"


def test_a_conflict_with_the_forges_base_is_repaired_and_needs_a_new_approval(hosted, site):
    hosted.propose()
    moved = site.push(site.base, {"greeting.txt": "hey\n"})
    site.review(hosted.pr, "approve")

    task = hosted.serve()
    assert (stands(task), task["round"], task["base"], hosted.on_base()) == ("approval", 2, moved, "hey")


def test_thanks_cost_no_round_but_stop_an_automatic_merge(hosted, site):
    hosted.configure('[merge]\npolicy = "auto"\nveto_window = 0', forge="ci = true", gate="true")
    hosted.script(
        reviewer=[{}, {}, {"prior": "withdrawn"}], implementer=[{"write": {}, "sh": "echo > $AGENT_FLOW_TASK"}]
    )
    site.open_issue()
    site.open_issue()
    hosted.serve()
    for task in hosted.tasks():
        site.report(task["head"], "success")
    site.say(task["source"]["pr"], "Thanks!")

    hosted.serve()
    assert [(stands(task), task["round"]) for task in hosted.tasks()] == [("done", 1), ("approval", 1)]


def test_feedback_outlasts_a_reviewer_that_wrongly_calls_it_fixed_or_fails(hosted, site):
    hosted.script(reviewer=[{}, {"prior": "fixed"}, {}, {"exit": 1}, {}])
    hosted.propose()
    site.review(hosted.pr, "comment", inline=[("greeting.txt", 1, "Settled."), ("greeting.txt", 1, "Add a name.")])
    site.double.state.pulls[hosted.pr]["_threads"][0]["resolved"] = True
    hosted.serve()
    site.say(hosted.pr, "And a comma.")
    hosted.serve()

    asked = [[f["issue"] for f in call.context["open_findings"]] for call in hosted.calls("implementer")]
    assert asked == [[], ["Add a name."], ["And a comma."]]


def test_an_incomplete_review_is_never_posted_as_a_review(hosted, site):
    hosted.configure(reviewers=("a", "b"))
    hosted.script(a=[{"findings": [blocker(severity="warning")]}], b=[{"exit": 1}])
    issue = site.open_issue()
    assert hosted.serve()["verdict"] == "incomplete"
    site.say(issue, "/agent-flow resolve accept")

    task = hosted.serve()
    assert (stands(task), site.forge.reviews(task["source"]["pr"])) == ("approval", [])
    assert "Verdict: incomplete, accepted over" in site.pulls()[0]["body"]


def test_an_answer_that_is_older_than_the_question_is_declined(hosted, site):
    hosted.configure("[limits]\nrounds = 1")
    hosted.script(reviewer=[rejecting()])
    issue = site.open_issue()
    hosted.serve()
    site.say(issue, "/agent-flow resolve accept")
    hosted.do("resolve", 1, "retry")
    hosted.do("pause")
    project = open_project(hosted.repo)
    with hosted.monkeypatch.context() as patch:  # The comment goes unread for a whole round.
        patch.setattr(Poller, "tick", lambda *args, **options: None)
        hosted.do("resume", 1, code=3)

    assert stands(hosted.serve()) == "operator"
    assert "before the present question" in project.store.task(1).replies[0].text


def test_a_veto_that_no_poll_has_seen_yet_stops_an_automatic_merge(hosted, site):
    hosted.configure('[merge]\npolicy = "auto"\nveto_window = 0', forge="ci = true", gate="true")
    issues = [site.open_issue() for _ in "12"]
    hosted.serve()
    for task in hosted.tasks():
        site.report(task["head"], "success")
    Poller(open_project(hosted.repo)).tick()
    site.say(issues[0], "/agent-flow cancel")
    site.unlabel(issues[1])
    with hosted.monkeypatch.context() as patch:
        patch.setattr(Poller, "tick", lambda *args, **options: None)
        hosted.serve()

    assert (["stepped in" in task["merge_problem"] for task in hosted.tasks()], hosted.on_base()) == ([True] * 2, "hi")


def test_a_retargeted_pull_request_is_not_merged_and_the_policy_never_leaves_one_open(hosted, site):
    hosted.propose()
    site.push("release", start=site.base)
    site.api("maintainer", "PATCH", f"/pulls/{hosted.pr}", {"base": "release"})
    assert "now targets release" in hosted.do("approve", 1, code=1)["error"]["message"]

    site.api("maintainer", "PATCH", f"/pulls/{hosted.pr}", {"base": site.base})
    hosted.configure('[merge]\npolicy = "never"')
    assert stands(hosted.do("approve", 1)) == "done"
    assert (hosted.pull()["state"], site.forge.issue(hosted.issue).is_open) == ("open", True)


def test_a_branch_that_was_amended_locally_is_pushed_on_top_of_the_forges(hosted, site):
    task = hosted.propose()
    amended = hosted.git("commit-tree", f"{task['head']}^{{tree}}", "-p", task["base"], "-m", "Amended")
    hosted.git("branch", "-f", task["branch"], amended)
    hosted.do("rework", 1, "-m", "Again.")

    assert hosted.serve()["round"] == 2
    assert {task["head"], amended} <= set(site.read(task["branch"], "rev-list", "HEAD").split())


def test_an_idle_poll_is_two_requests_and_notices_a_review_that_moves_no_timestamp(hosted, site):
    hosted.propose()
    for record in site.double.state.issues.values():
        record["updated_at"] = "2020-01-01T00:00:00Z"
    poller = Poller(open_project(hosted.repo))
    poller.tick()
    site.double.requests.clear()
    for _ in range(5):
        poller.tick(hurried=True)

    assert [status for *_, status in site.double.requests] == [304, 200] * 5

    site.review(hosted.pr, "approve")
    poller.tick(hurried=True)
    assert stands(hosted.task()) == "merge"


def test_a_review_counts_from_when_it_was_submitted_and_not_from_when_it_was_begun(hosted, site):
    hosted.propose()
    site.review(hosted.pr, "request_changes", "Is this right?")
    site.say(hosted.pr, "Let me check the spelling.")
    site.review(hosted.pr, "approve")
    site.double.state.pulls[hosted.pr]["_reviews"][-1]["_begun_at"] = "2020-01-01T00:00:00Z"

    task = hosted.serve()

    assert (stands(task), task["round"]) == ("done", 1)


def test_doctor_says_what_is_wrong_with_the_token(hosted, site):
    def forge_check():
        return next(c for c in hosted.do("doctor", "--quick", code=1)["checks"] if c["name"] == "forge")["detail"]

    hosted.monkeypatch.setenv("BOT_TOKEN", site.tokens["outsider"])
    assert "cannot push" in forge_check()
    hosted.monkeypatch.setenv("BOT_TOKEN", "expired")
    assert "does not accept the token" in forge_check()
    hosted.monkeypatch.delenv("BOT_TOKEN")
    assert "Set BOT_TOKEN" in forge_check()
    assert hosted.do("serve", "--until-idle", code=2)["error"]["code"] == "no_token"


def test_the_forge_is_detected_from_the_remote_and_the_token_comes_from_gh(hosted, site):
    hosted.world.configure("[forge]\nci_grace = 0")
    (hosted.bin / "gh").write_text(f'#!/bin/sh\n[ "$1 $2" = "auth token" ] && echo {site.tokens["bot"]}\n')
    (hosted.bin / "gh").chmod(0o755)

    assert hosted.run()["source"] == {"issue": None, "pr": 1}
    assert site.tokens["bot"] not in str([call.env for call in hosted.calls()])


def test_an_issue_with_too_many_dependencies_is_refused(hosted, site):
    issue = site.open_issue(body="Depends on " + ", ".join(f"#{n}" for n in range(100, 151)), labelled=False)

    assert "50 others at most" in hosted.do("add", "--issue", issue, code=2)["error"]["message"]


def test_a_long_change_request_is_cut(hosted, site):
    hosted.propose()
    site.review(hosted.pr, "request_changes", "x" * 20_000)
    project = open_project(hosted.repo)

    Poller(project).tick()

    assert [len(item.text) for item in project.store.task(1).feedback] == [16_000]


def test_a_base_that_stays_red_is_asked_about_once(hosted, site):
    hosted.configure(gate="grep -q mended other.txt")
    issue = site.open_issue()
    hosted.serve_until("operator")

    for name in ("one.txt", "two.txt"):
        site.push(site.base, {name: "new\n"})
        hosted.serve()

    assert len(hosted.posts(issue, "question")) == 1


def test_a_reopened_issue_holds_what_depends_on_it(hosted, site):
    hosted.propose()
    hosted.do("approve", 1)
    site.edit(hosted.issue, state="open")

    site.open_issue("Second", f"Depends on #{hosted.issue}")

    assert hosted.serve()["escalation"]["kind"] == "dependency_stalled"


def test_the_wait_for_ci_begins_anew_after_feedback(hosted, site):
    head = hosted.propose()["head"]
    before = open_project(hosted.repo).store.task(1).pull.waiting_since
    site.report(head, "pending")
    hosted.script(reviewer=[{"prior": "withdrawn"}])

    site.say(hosted.pr, "Thanks! I am running the long suite on it.")

    assert stands(hosted.serve()) == "ci"
    assert open_project(hosted.repo).store.task(1).pull.waiting_since > before
