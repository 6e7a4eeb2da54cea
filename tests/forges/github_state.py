"""What the GitHub double knows, on top of a real bare repository. A route's handler returns a status and a document."""

import os
import subprocess
import time
from itertools import count

REPO = "maintainer/project"
ROUTES = {}
_PATH = os.environ["PATH"]


class No(Exception):
    """A refusal. GitHub documents few of their texts: unless a source is cited, the text is made up or from memory.

    So the adapter may show a text, but must go by the status and by the state that it reads afterwards.
    """

    headers = None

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
        self.name, self.former_names = REPO, []
        self.bare.mkdir(parents=True)
        self.git("init", "-q", "--bare", "-b", "main")

    def git(self, *args):
        done = subprocess.run(["git", *args], cwd=self.bare, env=self.environment, capture_output=True, text=True)
        return None if done.returncode else done.stdout.strip()

    def tip(self, branch):
        return self.git("rev-parse", "--verify", f"refs/heads/{branch}")

    def now(self):
        return now()

    def record(self, who, **fields):
        number = next(self.ids)
        return {"id": number, "user": {"login": who}, "html_url": f"{self.url}/{REPO}#{number}", **fields}

    def touch(self, number, **fields):
        for record in filter(None, (self.issues[number], self.pulls.get(number))):
            record.update(fields, updated_at=now())
