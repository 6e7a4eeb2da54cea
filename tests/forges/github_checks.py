"""The double's statuses, checks and workflows."""

from tests.forges.github_state import No, State, public, route


class Checks(State):
    @route("POST", "/statuses/{sha}")
    def set_status(self, who, commit, context, **fields):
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
        return 200, {"check_suites": [suite for suite in self.suites if suite["head_sha"] == commit]}

    @route("GET", "/commits/{ref}/check-runs")
    def check_runs(self, who, commit):
        return 200, {"check_runs": [public(run) for run in self.runs if run["head_sha"] == commit]}

    @route("GET", "/check-runs/{check_run_id}")
    def check_run(self, who, wanted):
        return 200, next(public(run) for run in self.runs if run["id"] == wanted)

    @route("GET", "/check-runs/{check_run_id}/annotations")
    def annotations(self, who, wanted):
        return 200, next(run["_annotations"] for run in self.runs if run["id"] == wanted)

    @route("GET", "/actions/jobs/{job_id}/logs")
    def job_log(self, who, wanted):
        return 302, f"{self.url}/logs/{wanted}"

    @route("GET", "/actions/jobs/{job_id}")
    def job(self, who, wanted):
        run = next(run for run in self.runs if run["id"] == wanted)
        return 200, {"id": wanted, "run_id": self.workflows[run["head_sha"]]["id"], "run_attempt": run["_attempt"]}

    @route("GET", "/actions/runs/{run_id}")
    def workflow(self, who, wanted):
        return 200, next(workflow for workflow in self.workflows.values() if workflow["id"] == wanted)

    @route("POST", "/actions/runs/{run_id}/rerun-failed-jobs")
    def rerun(self, who, wanted):
        workflow = self.workflow(who, wanted)[1]
        assert workflow["status"] == "completed", "it is still running"
        workflow.update(status="queued", run_attempt=workflow["run_attempt"] + 1)
        return 201, {}

    def run_job(self, commit, name, conclusion, log="", annotations=()):
        """What GitHub Actions does, and no token can. Without a conclusion, the job is under way."""
        number, status = next(self.ids), "completed" if conclusion else "in_progress"
        common = {"head_sha": commit, "status": status, "conclusion": conclusion, "app": {"slug": "github-actions"}}
        workflow = self.workflows.setdefault(commit, {"id": next(self.ids), "run_attempt": 1})
        workflow["status"], attempt = status, workflow["run_attempt"]
        self.runs = [
            run for run in self.runs if (run["head_sha"], run["name"], run["_attempt"]) != (commit, name, attempt - 1)
        ]
        self.runs.append(common | {"id": number, "name": name, "_annotations": list(annotations), "_attempt": attempt})
        self.logs[number] = log
