"""What the GitHub double knows and does, on top of a real bare repository. Handlers return a status and a document."""

import os
import re
import subprocess
import time
from itertools import count

REPO = "maintainer/project"
ROUTES = {}
_PATH = os.environ["PATH"]
_RIGHTS = {"maintainer": "admin", "bot": "write", "outsider": "read"}
_CLOSING = re.compile(r"(?i)\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):? #(\d+)")
_REVIEW_STATES = {"APPROVE": "APPROVED", "REQUEST_CHANGES": "CHANGES_REQUESTED", "COMMENT": "COMMENTED"}


class No(Exception):
    def __init__(self, status, message):
        self.status, self.message = status, message


def route(method, path):
    def register(handler):
        ROUTES[method, "/repos/{owner}/{repo}" + path] = handler
        return handler

    return register


def now():
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())


def public(record):
    return {key: value for key, value in record.items() if not key.startswith("_")}


class State:
    """A record is the REST document itself. Its keys with an underscore are the double's own."""

    def __init__(self, folder):
        self.url, self.bare, self.ids = None, folder / "github.git", count(3_000_000_000)
        identity = {f"GIT_{role}_{part}": "github" for role in ("AUTHOR", "COMMITTER") for part in ("NAME", "EMAIL")}
        self.environment = {"PATH": _PATH, "GIT_CONFIG_NOSYSTEM": "1", **identity}
        self.issues, self.pulls, self.statuses, self.workflows, self.logs = {}, {}, {}, {}, {}
        self.runs, self.suites, self.rules = [], [], []
        self.bare.mkdir(parents=True)
        self.git("init", "-q", "--bare", "-b", "main")

    def git(self, *args):
        done = subprocess.run(["git", *args], cwd=self.bare, env=self.environment, capture_output=True, text=True)
        return None if done.returncode else done.stdout.strip()

    def record(self, who, **fields):
        number = next(self.ids)
        return {"id": number, "user": {"login": who}, "html_url": f"{self.url}/{REPO}#{number}", **fields}

    def touch(self, number, **fields):
        for record in filter(None, (self.issues[number], self.pulls.get(number))):
            record.update(fields, updated_at=now())

    def pushed(self):
        for number, pull in self.pulls.items():
            head = pull["state"] == "open" and self.git("rev-parse", "--verify", f"refs/heads/{pull['head']['ref']}")
            if head and head != pull["head"]["sha"]:
                # As its users report: after "Update branch", old reviews name the new commit.
                parents = self.git("log", "-1", "--format=%P", head).split()
                for review in pull["_reviews"] if len(parents) > 1 else ():
                    review["commit_id"] = head if review["commit_id"] == parents[0] else review["commit_id"]
                pull["head"]["sha"] = head
                self.git("update-ref", f"refs/pull/{number}/head", head)
                self.touch(number)

    @route("GET", "")
    def repository(self, who):
        rights = {"admin": who == "maintainer", "push": who != "outsider", "pull": True}
        return 200, {"full_name": REPO, "permissions": rights}

    @route("GET", "/collaborators/{username}/permission")
    def permission(self, who, name):
        if name not in _RIGHTS:
            raise No(404, f"{name} is not a user")
        return 200, {"permission": _RIGHTS[name]}

    @route("GET", "/branches/{branch}")
    def branch(self, who, name):
        if not self.git("rev-parse", "--verify", f"refs/heads/{name}"):
            raise No(404, "Branch not found")
        return 200, {"name": name, "protected": bool(self.rules), "protection": {"enabled": False}}

    @route("GET", "/rules/branches/{branch}")
    def branch_rules(self, who, name):
        return 200, self.rules

    @route("POST", "/rulesets")
    def add_ruleset(self, who, name, rules, **terms):
        self.rules += rules
        return 201, {"id": next(self.ids), "name": name}

    @route("GET", "/issues")
    def list_issues(self, who, state, labels=None, since=""):
        wanted = (
            i for i in reversed(self.issues.values()) if state in ("all", i["state"]) and i["updated_at"] >= since
        )
        return 200, [public(i) for i in wanted if labels is None or {"name": labels} in i["labels"]]

    @route("POST", "/issues")
    def open_issue(self, who, title, body=None):
        number = len(self.issues) + 1
        issue = self.record(who, number=number, title=title, body=body or None, state="open", updated_at=now())
        self.issues[number] = issue | {"labels": [], "_comments": [], "_events": [], "_edited": (None, None)}
        return 201, public(self.issues[number])

    @route("GET", "/issues/{issue_number}")
    def issue(self, who, number):
        if number not in self.issues:
            raise No(404, "Not Found")
        return 200, public(self.issues[number])

    @route("PATCH", "/issues/{issue_number}")
    def edit_issue(self, who, number, **fields):
        if "body" in fields:
            self.issues[number]["_edited"] = (now(), who)
        if "title" in fields:
            self.issues[number]["_events"].append(self.record(who))
        self.touch(number, **fields)
        return self.issue(who, number)

    @route("POST", "/issues/{issue_number}/labels")
    def label(self, who, number, labels):
        issue = self.issues[number]
        issue["_events"] += [self.record(who, label={"name": name}, created_at=now()) for name in labels]
        self.touch(number, labels=issue["labels"] + [{"name": name} for name in labels])
        return 200, issue["labels"]

    @route("DELETE", "/issues/{issue_number}/labels/{name}")
    def unlabel(self, who, number, name):
        self.touch(number, labels=[label for label in self.issues[number]["labels"] if label["name"] != name])
        return 200, self.issues[number]["labels"]

    @route("POST", "/issues/{issue_number}/comments")
    def comment(self, who, number, body):
        if len(body) > 65536:
            raise No(422, "Body is too long")
        self.issues[number]["_comments"].append(comment := self.record(who, body=body, created_at=now()))
        self.touch(number)
        return 201, comment

    @route("PATCH", "/issues/comments/{comment_id}")
    def edit_comment(self, who, wanted, body):
        number, comment = next((n, c) for n, i in self.issues.items() for c in i["_comments"] if c["id"] == wanted)
        assert comment["user"]["login"] == who, "that is somebody else's comment"
        comment["body"] = body
        self.touch(number)
        return 200, comment

    @route("GET", "/pulls")
    def list_pulls(self, who, state):
        return 200, [public(pull) for pull in reversed(self.pulls.values()) if state in ("all", pull["state"])]

    @route("POST", "/pulls")
    def open_pull(self, who, head, base, title, body=None, draft=False):
        ends = {
            side: {
                "ref": name,
                "sha": self.git("rev-parse", "--verify", f"refs/heads/{name}"),
                "repo": {"full_name": REPO},
            }
            for side, name in (("head", head), ("base", base))
        }
        if any(pull["state"] == "open" and pull["head"]["ref"] == head for pull in self.pulls.values()):
            raise No(422, f"A pull request already exists for {head}.")
        if not (ends["head"]["sha"] and ends["base"]["sha"]):
            raise No(422, "Validation Failed")
        issue = self.open_issue(who, title, body)[1]
        number = issue["number"]
        self.issues[number]["pull_request"] = {}
        self.pulls[number] = issue | ends | {"draft": draft, "node_id": f"PR_{number}", "_reviews": [], "_threads": []}
        self.git("update-ref", f"refs/pull/{number}/head", ends["head"]["sha"])
        return 201, public(self.pulls[number])

    @route("GET", "/pulls/{pull_number}")
    def pull(self, who, number):
        if number not in self.pulls:
            raise No(404, "Not Found")
        return 200, public(self.pulls[number])

    @route("PATCH", "/pulls/{pull_number}")
    def edit_pull(self, who, number, **fields):
        if "base" in fields:
            self.pulls[number]["base"]["ref"] = fields.pop("base")
        self.touch(number, **fields)
        return self.pull(who, number)

    @route("POST", "/pulls/{pull_number}/reviews")
    def review(self, who, number, event, body="", commit_id=None, comments=()):
        pull = self.pulls[number]
        if event != "COMMENT" and who == pull["user"]["login"]:
            raise No(422, "Can not approve or request changes on your own pull request")
        commit = commit_id or pull["head"]["sha"]
        review = self.record(who, body=body, state=_REVIEW_STATES[event], commit_id=commit, submitted_at=now())
        pull["_threads"] += [self._thread(pull, review, note) for note in comments]
        pull["_reviews"].append(review)
        self.touch(number)
        return 200, review

    def _thread(self, pull, review, note):
        patch = self.git("diff", f"{pull['base']['ref']}...{review['commit_id']}", "--", note["path"])
        for hunk in re.finditer(r"(?ms)^@@ \S+ \+(\d+)(?:,(\d+))? @@.*?(?=^@@|\Z)", patch):
            if int(hunk[1]) <= note.get("start_line", note["line"]) <= note["line"] < int(hunk[1]) + int(hunk[2] or 1):
                comment = self.record(review["user"]["login"], body=note["body"], created_at=now(), review=review["id"])
                place = {"commit": review["commit_id"], "hunk": hunk[0], "resolved": False, "comments": [comment]}
                return note | place | {"id": f"PRRT_{comment['id']}"}
        raise No(422, "Line could not be resolved")

    @route("PUT", "/pulls/{pull_number}/merge")
    def merge(self, who, number, sha=None, merge_method="merge", commit_title="Merge", commit_message=""):
        pull = self.pulls[number]
        head, base = pull["head"]["sha"], f"refs/heads/{pull['base']['ref']}"
        if sha not in (None, head):
            raise No(409, "Head branch was modified. Review and try the merge again.")
        tree = self.git("merge-tree", "--write-tree", base, head)
        if pull["state"] != "open" or pull["draft"] or not tree:
            raise No(405, "Pull Request is not mergeable")
        self._respect_rules(pull)
        parents = ["-p", base, *(["-p", head] if merge_method == "merge" else [])]
        commit = self.git("commit-tree", tree, *parents, "-m", commit_title, "-m", commit_message)
        self.git("update-ref", base, commit)
        pull.update(merged_at=now(), merge_commit_sha=commit)
        for closed in (number, *map(int, _CLOSING.findall(f"{pull['body']}\n{commit_title}\n{commit_message}"))):
            self.touch(closed, state="closed")
        return 200, {"sha": commit, "merged": True}

    def _respect_rules(self, pull):
        stances = {r["user"]["login"]: r["state"] for r in pull["_reviews"] if r["state"] != "COMMENTED"}
        approvals = sum(state == "APPROVED" and name != "outsider" for name, state in stances.items())
        for terms in (rule["parameters"] for rule in self.rules):
            if approvals < terms.get("required_approving_review_count", 0):
                raise No(405, "Repository rule violations found: more approving reviews are required")
            for name in (check["context"] for check in terms.get("required_status_checks", ())):
                if self.statuses.get(pull["head"]["sha"], {}).get(name, {}).get("state") != "success":
                    raise No(405, f'Required status check "{name}" is expected.')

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
