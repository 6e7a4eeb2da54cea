"""The double's statuses, checks and workflows."""

from tests.forges.github_state import No, State, public, route

_ACTIONS = {"id": 15368, "slug": "github-actions"}


class Checks(State):
    unreadable = frozenset()
    """Which of `checks` and `actions` no token may read. A fine-grained token can never call the Checks API
    (github/docs, managing-your-personal-access-tokens.md), and a workflow's has only the permissions that it lists."""

    def _readable(self, api):
        if api in self.unreadable:
            raise No(403, "Resource not accessible by personal access token")

    @route("POST", "/statuses/{sha}")
    def set_status(self, who, commit, context, **fields):
        if not commit.strip("0"):
            raise No(422, f"No commit found for SHA: {commit}")
        if len(fields.get("description") or "") > 140:
            raise No(422, "description is too long")
        self.statuses.setdefault(commit, {})[context] = status = {"id": next(self.ids), "context": context, **fields}
        return 201, status

    @route("GET", "/commits/{ref}/status")
    def combined_status(self, who, commit):
        statuses = list(self.statuses.get(commit, {}).values())
        return 200, {"statuses": statuses, "total_count": len(statuses)}

    @route("GET", "/commits/{ref}/check-suites")
    def check_suites(self, who, commit):
        """A workflow run has a suite of its own, which is unfinished while a job runs (schema `check-suite`)."""
        self._readable("checks")
        suites = [
            {key: workflow[key] for key in ("head_sha", "status", "conclusion")}
            | {"id": workflow["check_suite_id"], "app": _ACTIONS}
            for workflow in self.workflows.values()
        ]
        return 200, {"check_suites": [suite for suite in (*suites, *self.suites) if suite["head_sha"] == commit]}

    @route("GET", "/commits/{ref}/check-runs")
    def check_runs(self, who, commit):
        """Runs that a later suite has superseded are listed too (cli/cli, pkg/cmd/pr/checks/aggregate.go)."""
        self._readable("checks")
        return 200, {"check_runs": [public(run) for run in self.runs if run["head_sha"] == commit]}

    @route("GET", "/check-runs/{check_run_id}")
    def check_run(self, who, wanted):
        self._readable("checks")
        return 200, public(self._run(wanted))

    @route("GET", "/check-runs/{check_run_id}/annotations")
    def annotations(self, who, wanted):
        self._readable("checks")
        return 200, self._run(wanted)["_annotations"]

    @route("GET", "/actions/runs")
    def list_workflows(self, who, head_sha):
        self._readable("actions")
        return 200, {"workflow_runs": [run for run in reversed(self.workflows.values()) if run["head_sha"] == head_sha]}

    @route("GET", "/actions/runs/{run_id}")
    def workflow(self, who, wanted):
        self._readable("actions")
        return 200, self.workflows[wanted]

    @route("GET", "/actions/runs/{run_id}/jobs")
    def list_jobs(self, who, wanted):
        return 200, {"jobs": [self.job(who, run["id"])[1] for run in self.runs if run["_workflow"] == wanted]}

    @route("GET", "/actions/jobs/{job_id}")
    def job(self, who, wanted):
        self._readable("actions")
        run = self._run(wanted)
        if run["_workflow"] is None:
            raise No(404, "Not Found")
        shared = {key: run[key] for key in ("id", "name", "status", "conclusion")}
        return 200, shared | {"run_id": run["_workflow"], "run_attempt": run["_attempt"]}

    @route("GET", "/actions/jobs/{job_id}/logs")
    def job_log(self, who, wanted):
        return 302, f"{self.url}/logs/{wanted}"

    @route("POST", "/actions/runs/{run_id}/rerun-failed-jobs")
    def rerun(self, who, wanted):
        workflow = self.workflows[wanted]
        assert workflow["status"] == "completed", "it is still running"
        workflow.update(status="queued", conclusion=None, run_attempt=workflow["run_attempt"] + 1)
        return 201, {}

    def _run(self, wanted):
        return next(run for run in self.runs if run["id"] == wanted)

    def results(self, commit):
        """Whether each name passes, or None while it runs. Skipped and neutral pass (about-protected-branches.md)."""
        passing = ("success", "skipped", "neutral")
        runs = {r["name"]: r["conclusion"] and r["conclusion"] in passing for r in self.runs if r["head_sha"] == commit}
        statuses = self.statuses.get(commit, {}).items()
        return runs | {name: None if s["state"] == "pending" else s["state"] == "success" for name, s in statuses}

    # What GitHub Actions and other apps do, and no token can.

    def start_workflow(self, commit, name="CI", event="pull_request"):
        number = next(self.ids)
        known = next((run["workflow_id"] for run in self.workflows.values() if run["name"] == name), number)
        self.workflows[number] = {
            **{"id": number, "workflow_id": known, "check_suite_id": next(self.ids), "run_attempt": 1},
            **{"head_sha": commit, "name": name, "event": event, "status": "queued", "conclusion": None},
        }
        return self.workflows[number]

    def run_job(self, commit, name, conclusion, log="", annotations=(), workflow=None):
        """Without a conclusion, the job is under way. Without a workflow run, it is in the commit's latest."""
        on_commit = (run for run in reversed(self.workflows.values()) if run["head_sha"] == commit)
        workflow = workflow or next(on_commit, None) or self.start_workflow(commit)
        self.runs = [run for run in self.runs if (run["_workflow"], run["name"]) != (workflow["id"], name)]
        run = self.run_check(commit, name, conclusion)
        run.update(app=_ACTIONS, check_suite={"id": workflow["check_suite_id"]}, _annotations=list(annotations))
        run.update(_workflow=workflow["id"], _attempt=workflow["run_attempt"])
        self.logs[run["id"]] = log
        ends = {run["conclusion"] for run in self.runs if run["_workflow"] == workflow["id"]}
        worst = next((end for end in (None, "failure", "cancelled") if end in ends), "success")
        workflow.update(status="completed" if worst else "in_progress", conclusion=worst)
        return workflow

    def run_check(self, commit, name, conclusion):
        """A check run of some other app's."""
        run = {"id": next(self.ids), "name": name, "head_sha": commit, "conclusion": conclusion}
        run |= {"status": "completed" if conclusion else "in_progress", "app": {"id": 1, "slug": "some-app"}}
        self.runs.append(run := run | {"check_suite": {"id": 1}, "_annotations": [], "_workflow": None})
        return run
