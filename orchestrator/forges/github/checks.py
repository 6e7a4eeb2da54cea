"""A commit's CI: its checks, their output, and running them again."""

from collections.abc import Iterator, Sequence

from orchestrator.domain.errors import ForgeRefused
from orchestrator.forges.base import MAX_LOG_BYTES
from orchestrator.forges.client import Json
from orchestrator.forges.github.api import GitHubApi
from orchestrator.forges.models import (
    CheckState,
    CiCheck,
)

_CONCLUSIONS: dict[str | None, CheckState] = {
    "success": "passed",
    "neutral": "passed",
    "skipped": "passed",
    "action_required": "pending",
    None: "pending",
}


class Checks(GitHubApi):
    def checks(self, commit: str) -> list[CiCheck]:
        # Read suites before runs. Otherwise a suite that ends between the two requests would hide the runs that it
        # added.
        suites = list(self._list(f"/commits/{commit}/check-suites", "check_suites"))
        runs = sorted(self._list(f"/commits/{commit}/check-runs", "check_runs"), key=lambda run: run["id"])
        # A workflow that is started again gets a new suite, and the runs that it cancelled stay on the commit.
        latest = {run["name"]: run["id"] for run in runs}
        current = (run for run in runs if run["conclusion"] != "cancelled" or latest[run["name"]] == run["id"])
        return [*map(_run, current), *_unfinished_workflows(suites), *self._statuses(commit, "state")]

    def output(self, check: CiCheck) -> str:
        if check.run is None:
            return check.summary
        run = self.client.get(f"{self._repo}/check-runs/{check.run}")
        notes = self.client.get(f"{self._repo}/check-runs/{check.run}/annotations", per_page=100)
        parts = [run["output"][key] for key in ("title", "summary", "text")]
        parts += [f"{note['path']}:{note['start_line']}: {note['message']}" for note in notes]
        if _is_workflow(run):
            parts.append(self.client.tail(f"{self._repo}/actions/jobs/{check.run}/logs", MAX_LOG_BYTES))
        return "\n".join(filter(None, parts))

    def rerun_once(self, failed: Sequence[CiCheck]) -> bool:
        """This is safe to repeat, because GitHub's own count of attempts shows whether a rerun has happened."""
        if any(check.run is None for check in failed):
            return False
        try:  # GitHub refuses if a check is not an Actions job, or if the token may not rerun jobs.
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


def _run(run: Json) -> CiCheck:
    return CiCheck(
        name=run["name"],
        state=_CONCLUSIONS.get(run["conclusion"], "failed"),
        summary=run["output"]["title"] or run["conclusion"] or run["status"],
        url=run["html_url"] or "",
        run=run["id"],
    )


def _unfinished_workflows(suites: list[Json]) -> Iterator[CiCheck]:
    """Checks for workflows that are still running or could not start, which check runs alone do not show.

    A job that waits for another has no run yet. Only Actions suites count, because other apps get a suite even if they
    never report.
    """
    for suite in filter(_is_workflow, suites):
        if suite["conclusion"] in ("startup_failure", "failure") and not suite["latest_check_runs_count"]:
            yield CiCheck(
                name="GitHub Actions", state="failed", summary="a workflow could not start; is its file valid?"
            )
        elif _CONCLUSIONS.get(suite["conclusion"]) == "pending":
            yield CiCheck(name="GitHub Actions", state="pending", summary="a workflow has not finished")


def _is_workflow(run_or_suite: Json) -> bool:
    return (run_or_suite["app"] or {}).get("slug") == "github-actions"
