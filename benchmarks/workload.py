"""A scratch repository whose tasks are done by instant shell agents, in the sandbox."""

import json
import os
import re
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import select

from orchestrator.actions import queue
from orchestrator.bootstrap import open_project
from orchestrator.cli.output import configure_logging
from orchestrator.store import tables
from tests.support.release import COMMAND, PYTHON

ROOT = Path(__file__).resolve().parents[1]
_AGENT = """#!/bin/sh
run="$AGENT_FLOW_TASK $AGENT_FLOW_ROLE $AGENT_FLOW_ROUND"
echo "$run" >> {stage}/started
{first}
if [ "$AGENT_FLOW_ROLE" = implementer ]; then
  echo "$run" > "task-$AGENT_FLOW_TASK.txt"
  echo '{{"status": "ready_for_review", "summary": "Add a file."}}'
else
  printf '{{"status": "approved", "round": %s, "summary": "Fine.", "findings": [], "coverage": ["task-%s.txt"],
    "criteria": [{{"id": "C1", "met": true}}]}}' "$AGENT_FLOW_ROUND" "$AGENT_FLOW_TASK"
fi
"""
_CONFIG = """
harnesses.shell.argv = ["{stage}/agent"]
implementer.harness = "shell"
reviewer.harness = "shell"
limits.awaiting_approval = 0
sandbox.write = ["{stage}"]
console.port = 0
"""
_MERGING = """
gates = [{ name = "tests", run = "true" }]
merge = { policy = "auto", veto_window = 0 }
"""


def git(repository: Path, *args: str) -> str:
    return subprocess.check_output(["git", *args], cwd=repository, text=True)


def make_repository(path: Path, files: int) -> None:
    """Commits what is there, and this many source files of 40 lines, 50 to a folder. Packed, as a clone is."""
    path.mkdir(exist_ok=True)
    for number in range(files):
        file = path / "src" / f"package_{number // 50}" / f"module_{number}.py"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("".join(f"value_{line} = {number} * {line}\n" for line in range(40)))
    git(path, "init", "-q", "-b", "main")
    for key, value in {"user.name": "benchmark", "user.email": "benchmark@localhost", "gc.auto": "0"}.items():
        git(path, "config", key, value)
    git(path, "add", ".")
    git(path, "commit", "-qm", "Begin")
    git(path, "repack", "-adq")


class ScratchRepository:
    """It is used only through the `agent-flow` command, so it works with any version."""

    def __init__(
        self, folder: Path, *, code: Path = ROOT, files: int = 0, merges: bool = True, first: str = "", config: str = ""
    ) -> None:
        """`code` is the folder that holds the `orchestrator` package to run.

        With `merges`, tasks pass a gate and merge by themselves. Otherwise they end waiting for approval.
        `first` is a shell command that each agent runs before its work, and `config` is more of agent-flow.toml.
        """
        self.repository, self.log, self.code = folder / "repository", folder / "daemon.log", code
        self.stage = folder / "stage"
        """The folder that the benchmark shares with the agents."""
        self.agent = self.stage / "agent"
        for path in (self.stage, self.repository, folder / "home"):
            path.mkdir(parents=True)
        self.env = {"HOME": str(folder / "home"), "PATH": os.defpath, "PYTHONPATH": str(code)}
        os.environ.clear()
        os.environ.update(self.env)
        self.agent.write_text(_AGENT.format(stage=self.stage, first=first))
        self.agent.chmod(0o755)
        (self.stage / "started").touch()
        (self.repository / "agent-flow.toml").write_text(_CONFIG.format(stage=self.stage) + _MERGING * merges + config)
        make_repository(self.repository, files)

    def command(self, *args: str) -> None:
        subprocess.run([*COMMAND, *args], cwd=self.repository, env=self.env, stdout=subprocess.DEVNULL, check=True)

    def commands(self, commands: list[list[str]]) -> list[Any]:
        """Runs them all in one process, which is quicker than one each, and returns the JSON that each printed."""
        requests = ({"args": [*args, "--json"], "env": self.env, "cwd": str(self.repository)} for args in commands)
        argv, lines = [*PYTHON, ROOT / "tests/compat/command_server.py"], "\n".join(map(json.dumps, requests))
        output = subprocess.check_output(argv, input=lines, env=self.env, text=True)
        package, *answers = map(json.loads, output.splitlines())
        assert package == str(self.code / "orchestrator"), package
        for exit_code, out, err in answers:
            assert exit_code == 0, out + err
        return [json.loads(out) for _, out, _ in answers]

    def sign_in(self) -> dict[str, str]:
        """The running daemon's `url`, and a `token` and `sign_in_url` for it."""
        return self.commands([["console"]])[0]

    def agent_runs(self) -> list[str]:
        """The task, role and round of each agent that has started."""
        return (self.stage / "started").read_text().splitlines()

    def check_progress(self) -> None:
        """Fails if the daemon is stuck. It writes to its log as it works."""
        assert time.time() - self.log.stat().st_mtime < 300, self.log.read_text()[-2000:]

    def serve(self, *flags: str) -> "subprocess.Popen[bytes]":
        with self.log.open("ab") as log:
            argv = [*COMMAND, "serve", *flags]
            return subprocess.Popen(argv, cwd=self.repository, env=self.env, stdout=log, stderr=log)

    def work(self) -> None:
        assert self.serve("--until-idle").wait() == 0, self.log.read_text()[-2000:]

    @contextmanager
    def serving(self, *flags: str) -> Iterator["subprocess.Popen[bytes]"]:
        """A daemon that is ready: it has tried the sandbox, and its console is open."""
        self.log.write_bytes(b"")
        daemon = self.serve(*flags)
        try:
            while ("serving" if flags else "The console is at") not in self.log.read_text():
                assert daemon.poll() is None, self.log.read_text()[-2000:]
                time.sleep(0.005)
            yield daemon
        finally:
            daemon.terminate()
            daemon.wait()


class Workload(ScratchRepository):
    """For today's code only. It also opens the store in this process, to add tasks and to look at them cheaply."""

    def __init__(self, folder: Path, **options: Any) -> None:
        super().__init__(folder, **options)
        configure_logging("warning")
        self.project = open_project(self.repository)
        self.store = self.project.store  # Opened now, while HOME is this workload's.

    def add(self, count: int = 1) -> None:
        for _ in range(count):
            queue.add(self.project, "Add a file")

    def copy_tasks(self, originals: dict[int, int]) -> None:
        """Fills the store quickly. `originals` maps each new id to a task that was really run, whose rows it gets."""
        with self.store.database.writing() as connection:
            for table in (tables.subjects, tables.events, tables.steps, tables.runs, tables.waits, tables.artifacts):
                key = "key" if table is tables.subjects else "subject"
                rows = [row._asdict() for row in connection.execute(select(table))]
                copies = []
                for number, original in originals.items():
                    for row in (row for row in rows if row[key] == f"task-{original}"):
                        copy = row | {key: f"task-{number}"}
                        if table is tables.subjects:
                            document = re.sub(r"\d+", str(number), row["document"], count=1)
                            copy |= {"number": number, "document": document}
                        copies.append(copy)
                if copies:
                    connection.execute(table.insert(), copies)

    def unfinished(self) -> int:
        return len(self.store.with_work())

    def wait(self) -> None:
        """Returns when the daemon has nothing to do."""
        while self.unfinished():
            self.check_progress()
            time.sleep(0.2)

    def not_done(self) -> list[int]:
        return [task.id for task in self.store.tasks() if task.status != "done"]
