"""A repository on a forge, and what people do there. They use the forge's own API, never our adapters."""

import base64
import subprocess
import tempfile
import time
from pathlib import Path

import httpx

from orchestrator.forges.gitea import Gitea
from orchestrator.forges.github import GitHub
from orchestrator.forges.models import Address
from tests.support.world import until

LABEL = "agent-flow"


class Site:
    """`base` is the branch that tests merge into, and `forge` is our adapter with the bot's token."""

    double = None

    def __init__(self, url, repo, tokens, base="main"):
        self.url, self.repo, self.tokens, self.base = url, repo, tokens, base
        self.git_url = f"{url}/{repo}.git"
        self.forge = self.adapter_for("bot")
        self.http = httpx.Client(timeout=60)

    def adapter_for(self, who, url=None):
        return self.adapter(Address(kind=self.kind, url=url or self.url, repo=self.repo), lambda: self.tokens[who])

    def ask(self, who, method, path, body=None):
        path = path[1:] if path.startswith("//") else f"/repos/{self.repo}{path}"
        headers = {"Authorization": f"token {self.tokens[who]}"}
        return self.http.request(method, self.forge.client.api + path, json=body, headers=headers)

    def api(self, who, method, path, body=None):
        """A path is the repository's, unless it begins with two slashes."""
        response = self.ask(who, method, path, body)
        assert response.is_success, f"{method} {path}: {response.status_code} {response.text}"
        return response.json() if response.content else None

    def git(self, folder, *args):
        login = base64.b64encode(f"maintainer:{self.tokens['maintainer']}".encode()).decode()
        settings = (f"http.extraHeader=Authorization: Basic {login}", "user.name=maintainer", "user.email=m@localhost")
        command = ["git", *(word for setting in settings for word in ("-c", setting)), *args]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def seed(self, folder):
        """Give it the history of this checkout, whose `origin` it becomes."""
        self.git(folder, "remote", "add", "origin", self.git_url)
        self.git(folder, "push", "-q", "origin", f"HEAD:refs/heads/{self.base}")
        until(lambda: self.ask("bot", "GET", "/pulls?state=open").is_success)

    def push(self, branch, files=None, *, start=None, merging=None, message="By hand"):
        """The maintainer's commit on a branch. With `start`, the branch begins anew from that one."""
        with tempfile.TemporaryDirectory() as folder:
            self.git(folder, "clone", "-q", "-b", start or branch, self.git_url, ".")
            if merging:
                self.git(folder, "merge", "-q", "--no-ff", "-m", message, f"origin/{merging}")
            for name, content in (files or {}).items():
                Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
                Path(folder, name).write_text(content)
            if files:
                self.git(folder, "add", "-A")
                self.git(folder, "commit", "-q", "-m", message)
            self.git(folder, "push", "-q", "-f", "origin", f"HEAD:refs/heads/{branch}")
            return self.git(folder, "rev-parse", "HEAD")

    def read(self, branch, *args):
        """What a git command prints in a fresh clone of a branch."""
        with tempfile.TemporaryDirectory() as folder:
            self.git(folder, "clone", "-q", "-b", branch, self.git_url, ".")
            return self.git(folder, *args)

    def tip(self, branch):
        return self.git("/", "ls-remote", self.git_url, f"refs/heads/{branch}").partition("\t")[0] or None

    def open_issue(self, title="Improve the greeting", body="", by="maintainer", labelled=True):
        number = self.api(by, "POST", "/issues", {"title": title, "body": body})["number"]
        if labelled:
            self.label(number)
        return number

    def label(self, number, by="maintainer"):
        self.api(by, "POST", f"/issues/{number}/labels", {"labels": [LABEL]})

    def edit(self, number, by="maintainer", **fields):
        self.api(by, "PATCH", f"/issues/{number}", fields)

    def say(self, number, text, by="maintainer"):
        return self.api(by, "POST", f"/issues/{number}/comments", {"body": text})["id"]

    def open_pull(self, branch, title="A change", body="", by="maintainer"):
        until(lambda: self.kind == "github" or self.ask(by, "GET", f"/branches/{branch}").is_success)
        return self.api(by, "POST", "/pulls", {"head": branch, "base": self.base, "title": title, "body": body})[
            "number"
        ]

    def pulls(self):
        """Every pull request into the base, as the API gives it, oldest first."""
        found = self.api("maintainer", "GET", "/pulls?state=all")
        return sorted((pull for pull in found if pull["base"]["ref"] == self.base), key=lambda pull: pull["number"])

    def review(self, number, verdict, body="", inline=(), by="maintainer", commit=None):
        """`verdict` is approve, request_changes or comment. `inline` holds paths, lines and texts."""
        notes = [{"path": path, self.line_key: line, "body": text} for path, line, text in inline]
        event = self.approval if verdict == "approve" else verdict.upper()
        wanted = {"event": event, "body": body, "comments": notes} | ({"commit_id": commit} if commit else {})
        self.api(by, "POST", f"/pulls/{number}/reviews", wanted)

    def report(self, commit, state, description="", name="tests"):
        """What a CI service does."""
        status = {"state": state, "context": name, "description": description}
        self.api("maintainer", "POST", f"/statuses/{commit}", status)

    @staticmethod
    def next_second():
        """Forges keep time to the second."""
        time.sleep(1.05 - time.time() % 1)


class GitHubSite(Site):
    kind, adapter, approval, line_key = "github", GitHub, "APPROVE", "line"

    def unlabel(self, number):
        self.api("maintainer", "DELETE", f"/issues/{number}/labels/{LABEL}")

    def merge(self, number):
        self.api("maintainer", "PUT", f"/pulls/{number}/merge", {})

    def protect(self, approvals=0, checks=(), up_to_date=False, methods=(), queue=None, classic=False, **switches):
        """`queue` is a merge queue's method, and `switches` are parameters of the rule for pull requests."""
        options = ("dismiss_stale_reviews_on_push", "require_code_owner_review", "require_last_push_approval")
        reviews = dict.fromkeys((*options, "required_review_thread_resolution"), False) | switches
        reviews |= {"allowed_merge_methods": list(methods)} if methods else {}
        required = [{"context": name} for name in checks]
        statuses = {"strict_required_status_checks_policy": up_to_date, "required_status_checks": required}
        sizes = dict.fromkeys(("max_entries_to_build", "max_entries_to_merge", "min_entries_to_merge"), 1)
        times = {"check_response_timeout_minutes": 60, "min_entries_to_merge_wait_minutes": 0}
        queueing = sizes | times | {"grouping_strategy": "ALLGREEN", "merge_method": queue}
        rules = [
            {"type": "pull_request", "parameters": reviews | {"required_approving_review_count": approvals}},
            *([{"type": "required_status_checks", "parameters": statuses}] if checks else []),
            *([{"type": "merge_queue", "parameters": queueing}] if queue else []),
        ]
        if classic:
            self.double.state.classic = rules
            return
        conditions = {"ref_name": {"include": [f"refs/heads/{self.base}"], "exclude": []}}
        ruleset = {"name": self.base, "enforcement": "active", "conditions": conditions, "rules": rules}
        self.api("maintainer", "POST", "/rulesets", ruleset)


class GiteaSite(Site):
    kind, adapter, approval, line_key = "gitea", Gitea, "APPROVED", "new_position"

    def create(self, private=False):
        owner, _, name = self.repo.partition("/")
        home = "//user/repos" if owner == "maintainer" else f"//orgs/{owner}/repos"
        self.api("maintainer", "POST", home, {"name": name, "private": private, "default_branch": self.base})
        self.api("maintainer", "PUT", "/collaborators/bot", {"permission": "write"})
        self.label_id = self.api("maintainer", "POST", "/labels", {"name": LABEL, "color": "#1f6feb"})["id"]
        return self

    def unlabel(self, number):
        self.api("maintainer", "DELETE", f"/issues/{number}/labels/{self.label_id}")

    def merge(self, number):
        until(lambda: self.ask("maintainer", "POST", f"/pulls/{number}/merge", {"Do": "merge"}).is_success)

    def protect(self, approvals=0, checks=(), up_to_date=False, methods=()):
        if methods:
            keys = {"squash": "allow_squash_merge", "merge": "allow_merge_commits", "rebase": "allow_rebase"}
            allowed = {key: method in methods for method, key in keys.items()}
            self.api("maintainer", "PATCH", "", {"has_pull_requests": True, **allowed})
        statuses = {"enable_status_check": bool(checks), "status_check_contexts": list(checks)}
        rule = {"rule_name": self.base, "required_approvals": approvals, **statuses}
        rule |= {"block_on_outdated_branch": up_to_date, "enable_push": True}
        self.api("maintainer", "POST", "/branch_protections", rule)

    def run_job(self, passes, log):
        """What a runner of Gitea Actions does with the next job that waits."""
        service, headers = f"{self.url}/api/actions/runner.v1.RunnerService", {}

        def call(method, **message):
            return self.http.post(f"{service}/{method}", json=message, headers=headers).raise_for_status().json()

        token = self.api("maintainer", "POST", "/actions/runners/registration-token")["token"]
        runner = call("Register", name="runner", token=token, labels=["here"])["runner"]
        headers |= {"x-runner-uuid": runner["uuid"], "x-runner-token": runner["token"]}
        task = until(lambda: call("FetchTask").get("task"))["id"]
        call("UpdateLog", taskId=task, rows=[{"time": "2026-01-01T00:00:00Z", "content": log}], noMore=True)
        result = "RESULT_SUCCESS" if passes else "RESULT_FAILURE"
        call("UpdateTask", state={"id": task, "result": result, "stoppedAt": "2026-01-01T00:00:01Z"})
