"""A user's machine in a folder: a HOME, a repository, and agents that play a script."""

import contextlib
import io
import json
import os
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import pytest

from orchestrator.cli.main import main
from orchestrator.sandbox.runs import Run
from orchestrator.system import PORTABLE_VARIABLE

ROOT = Path(__file__).parents[2]
AGENT = Path(__file__).with_name("agent.py")
PYTHON = Path(sys.executable).resolve()
OWN_FILE = {"write": {}, "sh": "echo $AGENT_FLOW_ROUND > task-$AGENT_FLOW_TASK.txt"}
"""An implementer's turn that edits a file of the task's own, so that tasks never conflict."""
SMALL_PLAN = {
    "status": "planned",
    "summary": "Small.",
    "criteria": ["Warm"],
    "steps": ["Edit"],
    "files": ["greeting.txt"],
}
"""A planner's reply."""
_OTHER_GIT = os.environ.get("TEST_GIT")


def skip_or_fail(reason):
    """Skips a test that this machine cannot run. In CI, which must run them all, it fails instead."""
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


def require(program, present):
    if not present:
        skip_or_fail(f"{program} is not available")


def until(condition, seconds=60, pause=0.02):
    """Wait for something that another process does. The limit only keeps a broken test from hanging."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(pause)
    return value


def blocker(issue="The greeting has no name in it.", **fields):
    """A blocking finding, as a reviewer reports it."""
    finding = {"severity": "blocking", "category": "IMPL_ERROR", "file": "greeting.txt", "line": 1}
    return finding | {"issue": issue, "evidence": f"Seen: {issue}"} | fields


def rejecting(*findings, **turn):
    """A reviewer's turn that requests changes."""
    return {"findings": list(findings) or [blocker()], **turn}


@dataclass
class Done:
    """How a command ended."""

    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


class World:
    """`stage` is the folder that a test shares with its scripted agents: their script, their calls and any signals."""

    def __init__(self, folder, monkeypatch, programs, *, for_release=False):
        """With `for_release`, the config has no key that the last release would refuse."""
        self.folder, self.monkeypatch, self.for_release = folder, monkeypatch, for_release
        self.home, self.repo, self.stage = folder / "home", folder / "repo", folder / "stage"
        self.bin = self.home / "bin"
        self.children, self.remote, self.back_end = [], None, "bwrap"
        for path in (self.bin, self.repo, self.stage):
            path.mkdir(parents=True)
        # PATH holds only programs that are named here, so no agent of this machine's can be found.
        for program in programs:
            (self.bin / program.name).symlink_to(program)
        for name in os.environ.keys() - {"CI", "PYTEST_CURRENT_TEST", "LD_LIBRARY_PATH", PORTABLE_VARIABLE}:
            monkeypatch.delenv(name)
        for name, value in {"HOME": self.home, "PATH": self.bin, "LANG": "C.UTF-8"}.items():
            monkeypatch.setenv(name, str(value))
        monkeypatch.chdir(self.repo)
        self.git("init", "-q", "-b", "main")
        self.git("config", "user.name", "Operator")
        self.git("config", "user.email", "operator@localhost")
        self.commit({"greeting.txt": "hi\n", "other.txt": "one\n"})
        self.machine_config = self.home / ".config/agent-flow/config.toml"
        self.machine_config.parent.mkdir(parents=True)
        self.machine_config.write_text('[limits]\nmin_free_disk = "1MB"\n[console]\nport = 0\n')
        self.script()
        self.configure()

    def git(self, *args):
        """In a fleet, the operator pushes the base whenever they move it."""
        before = self.remote and self._git("for-each-ref", "refs/heads/main")
        output = self._git(*args)
        if self.remote and self._git("for-each-ref", "refs/heads/main") not in (before, ""):
            self._git("push", "-qf", "--no-verify", str(self.remote), "main")
        return output

    def _git(self, *args):
        return subprocess.run(["git", *args], check=True, capture_output=True, text=True).stdout.strip()

    def join_fleet(self, url, fleet=""):
        """From now on the store is this database, and the base is that of a bare repository."""
        self._git("clone", "-q", "--bare", ".", str(self.folder / "remote.git"))
        self.remote = self.folder / "remote.git"
        with self.machine_config.open("a") as file:
            file.write(f'[store]\nurl = "{url}"\n[fleet]\nremote = "{self.remote}"\n{fleet}\n')

    def write(self, files):
        for name, content in files.items():
            path = self.repo / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content.encode() if isinstance(content, str) else content)

    def commit(self, files, message="Work by hand"):
        self.write(files)
        self.git("add", "-f", "--", *files)
        self.git("commit", "-q", "-m", message)
        return self.git("rev-parse", "HEAD")

    def configure(self, toml="", *, reviewers=("general",), gate=None, sandbox="", harness=""):
        """`reviewers` holds names, or whole tables; None leaves the default panel. Evidence is off unless `toml` has
        that table."""
        tables = [entry if "=" in entry else f'name = "{entry}"' for entry in reviewers or ()]
        if self.back_end == "srt" and "backend" not in sandbox:
            sandbox = f'backend = "srt"\n{sandbox}'
        parts = [
            toml,
            "" if self.for_release or "[evidence]" in toml else "[evidence]\nenabled = false",
            f"[harnesses.scripted]\nargv = {json.dumps([str(PYTHON), '-IS', str(AGENT), str(self.stage)])}",
            harness,
            f'[sandbox]\nwrite = ["{self.stage}"]\n{sandbox}',
            *(f"[[reviewers]]\n{table}" for table in tables),
            f'[[gates]]\nname = "tests"\nrun = {json.dumps(gate)}' if gate else "",
        ]
        self.write({"agent-flow.toml": "\n".join(parts)})

    def configure_portably(self, toml=""):
        """Configures the agents with no path of this machine, for a store that is saved as a fixture."""
        program = self.bin / "scripted-agent"
        program.write_text(f"#!/bin/sh\nexec {PYTHON} -IS {AGENT} {self.stage}\n")
        program.chmod(0o755)
        harness = '[harnesses.scripted]\nargv = ["scripted-agent"]\n[sandbox]\nbackend = "none"'
        self.write({"agent-flow.toml": f'{toml}\n{harness}\n[[gates]]\nname = "tests"\nrun = "true"'})

    def mount_python(self):
        """Lets every step read this Python. On PATH, its pip would make the real index reachable."""
        with self.machine_config.open("a") as file:
            file.write(f'[sandbox]\nread = ["{sys.base_prefix}"]\n')

    def script(self, **turns):
        """Sets what the agents do from now on. tests/support/agent.py describes a turn."""
        (self.stage / "script.new").write_text(json.dumps(turns))
        (self.stage / "script.new").replace(self.stage / "script.json")

    def calls(self, who=None):
        """The agent runs so far, or only those of this role or name."""
        log = self.stage / "calls.jsonl"
        lines = log.read_bytes().split(b"\n")[:-1] if log.exists() else []
        calls = [SimpleNamespace(**json.loads(line)) for line in lines]
        return [call for call in calls if who in (None, call.role, call.name)]

    def flow(self, *args):
        """Run the command in this process, which is much quicker than starting it."""
        out, err = (io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(2))
        with (
            mock.patch.object(sys, "argv", ["agent-flow", *map(str, args)]),
            contextlib.redirect_stdout(out),
            contextlib.redirect_stderr(err),
            pytest.raises(SystemExit) as ending,
        ):
            main()
        return Done(ending.value.code, out.buffer.getvalue().decode(), err.buffer.getvalue().decode())

    def do(self, *args, code=0):
        """The command's JSON, after checking its exit code."""
        done = self.flow(*args, "--json")
        assert done.code == code, done.out + done.err
        return done.json

    def run(self, text="Improve the greeting", code=0):
        return self.do("run", text, code=code)

    def escalation(self, text="Improve the greeting"):
        task = self.run(text, code=3)
        assert (task["status"], task["waiting_for"]) == ("escalated", "operator")
        return task["escalation"]

    def spawn(self, *args, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "stdin": subprocess.DEVNULL} | options
        child = subprocess.Popen([sys.executable, "-m", "orchestrator", *args], start_new_session=True, **options)
        self.children.append(child)
        return child

    @property
    def state(self):
        return self.home / ".local/state/agent-flow" / (self.repo / ".git/agent-flow/id").read_text().strip()

    def close(self):
        for child in self.children:
            with child:
                child.kill()
        for fifo in self.home.glob(".local/state/agent-flow/*/tasks/*/steps/*/*/stop"):
            Run(fifo.parent).stop()


def system_programs():
    names = (
        "git bwrap sh bash env cat ls mkdir rm mv cp ln chmod touch grep sed head tail tr sleep true false test "
        "tee mkfifo setsid flock truncate id yes uname dirname basename rg fd fdfind"
    )
    found = {name: shutil.which(name, path=f"{os.defpath}:{os.environ['PATH']}") for name in names.split()}
    return [Path(program) for program in (found | {"git": _OTHER_GIT or found["git"]}).values() if program]
