"""A commit's CI: its checks, their output, and running them again.

Two APIs tell of it, and a token may lack either. The Checks API has every app's runs, but refuses fine-grained tokens.
The Actions API has only GitHub's own, and it alone says which workflow and event a run belongs to.
"""

from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from orchestrator.domain.errors import ForgeRefused
from orchestrator.forges.base import MAX_LOG_BYTES
from orchestrator.forges.client import Json
from orchestrator.forges.github.api import GitHubApi
from orchestrator.forges.models import CheckState, CiCheck

_CONCLUSIONS: dict[str | None, CheckState] = {
    "success": "passed",
    "neutral": "passed",
    "skipped": "passed",
    "action_required": "pending",
    "stale": "pending",
    None: "pending",
}


@dataclass(frozen=True)
class _WorkflowRun:
    suite: int
    series: Hashable
    """Runs of one workflow for one event share this, and the newest supersedes the others."""
    conclusion: str | None
    name: str = "GitHub Actions"
    id: int | None = None
    url: str = ""

    @property
    def is_unfinished(self) -> bool:
        return _CONCLUSIONS.get(self.conclusion) == "pending"


class Checks(GitHubApi):
    def checks(self, commit: str) -> list[CiCheck]:
        # Read workflows before their jobs. Otherwise one that ends between the two requests would hide the jobs that
        # it added.
        workflows = {run.suite: run for run in sorted(self._workflow_runs(commit), key=lambda run: run.suite)}
        runs = self._check_runs(commit)
        if runs is None:
            runs = [job for workflow in workflows.values() for job in self._jobs(workflow)]
        return [*_current(runs, workflows), *self.statuses(commit)]

    def statuses(self, commit: str) -> list[CiCheck]:
        return list(self._statuses(commit, "state"))

    def hides_checks(self, commit: str) -> bool:
        return self._check_runs(commit) is None

    def _workflow_runs(self, commit: str) -> list[_WorkflowRun]:
        if (runs := self._if_readable("/actions/runs", "workflow_runs", head_sha=commit)) is not None:
            return list(map(_workflow_run, runs))
        if (suites := self._if_readable(f"/commits/{commit}/check-suites", "check_suites")) is None:
            raise ForgeRefused("The token can read neither checks nor workflow runs. Give it read access to Actions.")
        # Other apps get a suite even if they never report.
        return [_WorkflowRun(each["id"], each["id"], each["conclusion"]) for each in suites if _is_of_actions(each)]

    def _check_runs(self, commit: str) -> list[Json] | None:
        return self._if_readable(f"/commits/{commit}/check-runs", "check_runs")

    def _jobs(self, workflow: _WorkflowRun) -> Iterator[Json]:
        """In the form of check runs."""
        for job in self._list(f"/actions/runs/{workflow.id}/jobs", "jobs"):
            yield job | {"check_suite": {"id": workflow.suite}, "output": {"title": None}}

    def _if_readable(self, path: str, within: str, **query: str) -> list[Json] | None:
        try:
            return list(self._list(path, within, **query))
        except ForgeRefused as error:
            if error.status not in (403, 404):
                raise
            return None

    def output(self, check: CiCheck) -> str:
        if check.run is None:
            return check.summary
        parts = []
        with suppress(ForgeRefused):
            run = self.client.get(f"{self._repo}/check-runs/{check.run}")
            parts += [run["output"][key] for key in ("title", "summary", "text")]
            notes = self.client.get(f"{self._repo}/check-runs/{check.run}/annotations", per_page=100)
            parts += [f"{note['path']}:{note['start_line']}: {note['message']}" for note in notes]
        if check.workflow_run:
            parts.append(self.client.tail(f"{self._repo}/actions/jobs/{check.run}/logs", MAX_LOG_BYTES))
        return "\n".join(filter(None, parts)) or check.summary

    def rerun_once(self, failed: Sequence[CiCheck]) -> bool:
        """This is safe to repeat, because GitHub's own count of attempts shows whether a rerun has happened."""
        if any(check.run is None or check.workflow_run is None for check in failed):
            return False
        try:  # GitHub refuses if the token may not rerun jobs, or the run is too old.
            jobs = [self.client.get(f"{self._repo}/actions/jobs/{check.run}") for check in failed]
            runs = [self.client.get(f"{self._repo}/actions/runs/{n}") for n in sorted({job["run_id"] for job in jobs})]
            # A workflow cannot be started again before it has ended.
            ended = [run for run in runs if run["status"] == "completed"]
            if any(entry.get("run_attempt", 1) > 1 for entry in (*jobs, *ended)):
                return False
            for run in ended:
                self.client.send("POST", f"{self._repo}/actions/runs/{run['id']}/rerun-failed-jobs", {})
        except ForgeRefused:
            return False
        return True


def _workflow_run(run: Json) -> _WorkflowRun:
    return _WorkflowRun(
        suite=run["check_suite_id"],
        series=(run["workflow_id"], run["event"]),
        conclusion=run["conclusion"],
        name=run["name"] or _WorkflowRun.name,
        id=run["id"],
        url=run["html_url"],
    )


def _current(runs: list[Json], workflows: dict[int, _WorkflowRun]) -> Iterator[CiCheck]:
    """The newest run of each name, workflow and event. `workflows` are by their suites, oldest first."""
    newest = {workflow.series: workflow for workflow in workflows.values()}
    last_of_name = {run["name"]: run["id"] for run in sorted(runs, key=lambda run: run["id"])}
    found: dict[tuple[str, Hashable], CiCheck] = {}
    jobs: dict[int, list[CiCheck]] = {suite: [] for suite in workflows}
    for run in sorted(runs, key=lambda run: run["id"]):
        if (workflow := workflows.get((run["check_suite"] or {}).get("id", 0))) is None:
            found[run["name"], (run["app"] or {}).get("id")] = _check(run, None)
            continue
        jobs[workflow.suite].append(check := _check(run, workflow.id))
        successor, is_cancelled = newest[workflow.series], run["conclusion"] == "cancelled"
        is_superseded = successor is not workflow and (successor.is_unfinished or is_cancelled)
        # Without the Actions API, only a later run of its name shows that a job was cancelled in favour of another.
        if not (is_superseded or (is_cancelled and not workflow.id and last_of_name[run["name"]] != run["id"])):
            found[run["name"], workflow.series] = check
    yield from found.values()
    shown = {series for _, series in found}
    for workflow in newest.values():
        if unshown := _unshown(workflow, jobs[workflow.suite], has_result=workflow.series in shown):
            yield unshown


def _check(run: Json, workflow_run: int | None) -> CiCheck:
    return CiCheck(
        name=run["name"],
        state=_CONCLUSIONS.get(run["conclusion"], "failed"),
        summary=run["output"]["title"] or run["conclusion"] or run["status"],
        url=run["html_url"] or "",
        run=run["id"],
        workflow_run=workflow_run,
    )


def _unshown(workflow: _WorkflowRun, jobs: list[CiCheck], *, has_result: bool) -> CiCheck | None:
    """A check for what a workflow's jobs do not show: that it could not start, or that more are to come."""
    check = CiCheck(name=workflow.name, state="pending", summary="the workflow has not finished", url=workflow.url)
    if workflow.conclusion in ("startup_failure", "failure") and not jobs:
        return check.but(state="failed", summary="the workflow could not start; is its file valid?")
    if workflow.conclusion == "cancelled" and not has_result:  # No fault of the change, but nothing was tested.
        return check.but(summary="the workflow was cancelled before it had a job")
    return check if workflow.is_unfinished and all(job.state != "pending" for job in jobs) else None


def _is_of_actions(suite: Json) -> bool:
    return (suite["app"] or {}).get("slug") == "github-actions"
