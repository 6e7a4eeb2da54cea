"""Which of a commit's checks count on GitHub, for each kind of token."""

import pytest

from orchestrator.domain.errors import ForgeRefused
from orchestrator.forges.models import ci_state
from tests.forges.hosted import Hosted
from tests.forges.test_pull_request_review import checked_out

COMMIT = "a" * 40
for_each_token = pytest.mark.parametrize("unreadable", [set(), {"checks"}], ids=["classic", "fine-grained"])


def states(site):
    return sorted((check.name, check.state) for check in site.forge.checks(COMMIT))


@for_each_token
def test_only_the_newest_run_of_each_name_workflow_and_event_counts(github, unreadable):
    state = github.double.state
    state.unreadable = unreadable
    state.run_job(COMMIT, "unit", "failure")
    state.run_job(COMMIT, "unit (${{ matrix.os }})", "cancelled")

    state.start_workflow(COMMIT)
    assert states(github) == [("CI", "pending")]
    state.run_job(COMMIT, "unit", "success")
    assert states(github) == [("unit", "passed")]

    for other in ({"event": "push"}, {"name": "Nightly"}):
        state.run_job(COMMIT, "unit", "failure", workflow=state.start_workflow(COMMIT, **other))
    state.run_job(COMMIT, "unit", "success", workflow=state.start_workflow(COMMIT))
    assert states(github) == [("unit", "failed"), ("unit", "failed"), ("unit", "passed")]


@for_each_token
def test_a_workflow_that_is_cancelled_before_its_jobs_does_not_pass_for_absent(github, unreadable):
    state = github.double.state
    state.unreadable = unreadable
    state.run_job(COMMIT, "unit", "cancelled")
    state.start_workflow(COMMIT).update(status="completed", conclusion="cancelled")
    assert states(github) == [("CI", "pending")]

    state.run_job(COMMIT, "unit", "success", workflow=state.start_workflow(COMMIT))
    state.start_workflow(COMMIT).update(status="completed", conclusion="cancelled")
    assert states(github) == [("unit", "passed")]


def test_only_another_apps_newest_run_counts_and_its_silent_suite_does_not(github):
    state = github.double.state
    state.run_check(COMMIT, "preview", "failure")
    state.run_check(COMMIT, "preview", "success")
    state.suites.append({"head_sha": COMMIT, "status": "queued", "conclusion": None, "app": {"slug": "some-app"}})

    assert states(github) == [("preview", "passed")]


@pytest.mark.parametrize("unreadable", [set(), {"checks"}, {"actions"}], ids=str)
def test_a_workflow_counts_before_it_has_a_job_and_between_its_jobs(github, unreadable):
    state = github.double.state
    state.unreadable = unreadable
    workflow = state.start_workflow(COMMIT)
    assert ci_state(github.forge.checks(COMMIT)) == "pending"

    workflow.update(status="completed", conclusion="startup_failure")
    assert ci_state(github.forge.checks(COMMIT)) == "failed"

    state.run_job(COMMIT, "build", "success").update(status="in_progress", conclusion=None)
    assert ci_state(github.forge.checks(COMMIT)) == "pending"


@for_each_token
def test_a_failed_jobs_log_is_read_and_the_job_is_rerun(github, unreadable):
    state = github.double.state
    state.unreadable = unreadable
    note = {"path": "a.py", "start_line": 3, "message": "undefined name"}
    workflow = state.run_job(COMMIT, "lint", "failure", "x" * 200_000 + "the end", [note])

    [failed] = github.forge.checks(COMMIT)
    output = github.forge.output(failed)

    assert output.endswith("the end")
    assert len(output) < 70_000
    assert output.startswith("a.py:3: undefined name") == (not unreadable)
    assert github.forge.rerun_once([failed])
    assert workflow["run_attempt"] == 2


def test_a_token_that_can_read_no_runs_is_refused_and_does_not_see_green(github):
    github.double.state.unreadable = {"checks", "actions"}
    github.report(COMMIT, "success")

    with pytest.raises(ForgeRefused, match="read access to Actions"):
        github.forge.checks(COMMIT)


@pytest.mark.parametrize(("unreadable", "job"), [(set(), "Review the change"), ({"actions"}, "review")], ids=str)
def test_a_review_that_runs_as_a_job_does_not_wait_for_itself(world, github, unreadable, job):
    hosted, state = checked_out(Hosted(world, github)), github.double.state
    state.unreadable = unreadable
    workflow = state.run_job(hosted.head, job, None)
    hosted.monkeypatch.setenv("GITHUB_JOB", "review")
    hosted.monkeypatch.setenv("GITHUB_RUN_ID", str(workflow["id"]))

    state.run_job(hosted.head, "tests", None)
    assert hosted.do("review", "--pr", hosted.pr, code=1)["ci"] == "pending"
    state.run_job(hosted.head, "tests", "success")
    assert hosted.do("review", "--pr", hosted.pr)["ci"] == "passed"
