"""A scratch repository whose tasks are done by instant shell agents, in the sandbox."""

import os
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import select

from orchestrator.actions import queue
from orchestrator.bootstrap import open_project
from orchestrator.cli.output import configure_logging
from orchestrator.store import tables

COMMAND = (sys.executable, "-m", "orchestrator")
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


class Workload:
    def __init__(self, folder: Path, *, files: int = 0, merges: bool = True, first: str = "") -> None:
        """Tasks pass a gate and merge by themselves, or else wait for approval. Each agent runs `first` first."""
        self.stage, self.repository, self.log = folder / "stage", folder / "repository", folder / "daemon.log"
        self.agent = self.stage / "agent"
        for path in (self.stage, self.repository, folder / "home"):
            path.mkdir(parents=True)
        self.env = {"HOME": str(folder / "home"), "PATH": os.defpath}
        os.environ.clear()
        os.environ.update(self.env)
        self.agent.write_text(_AGENT.format(stage=self.stage, first=first))
        self.agent.chmod(0o755)
        (self.repository / "agent-flow.toml").write_text(_CONFIG.format(stage=self.stage) + _MERGING * merges)
        make_repository(self.repository, files)
        configure_logging("warning")
        self.project = open_project(self.repository)
        self.store = self.project.store  # Now, while HOME is this workload's.

    def add(self, count: int = 1) -> None:
        for _ in range(count):
            queue.add(self.project, "Add a file")

    def command(self, *args: str) -> None:
        subprocess.run([*COMMAND, *args], cwd=self.repository, env=self.env, stdout=subprocess.DEVNULL, check=True)

    def serve(self, *flags: str) -> "subprocess.Popen[bytes]":
        with self.log.open("ab") as log:
            argv = [*COMMAND, "serve", *flags]
            return subprocess.Popen(argv, cwd=self.repository, env=self.env, stdout=log, stderr=log)

    def work(self) -> None:
        assert self.serve("--until-idle").wait() == 0, self.log.read_text()[-2000:]

    @contextmanager
    def serving(self) -> Iterator["subprocess.Popen[bytes]"]:
        """A daemon that is ready: it has tried the sandbox, and its console is open."""
        self.log.write_bytes(b"")
        daemon = self.serve()
        try:
            while "The console is at" not in self.log.read_text():
                assert daemon.poll() is None, self.log.read_text()[-2000:]
                time.sleep(0.005)
            yield daemon
        finally:
            daemon.terminate()
            daemon.wait()

    def copy_tasks(self, originals: dict[int, int]) -> None:
        """Makes each new task from the rows of one that was really run."""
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
        """Until the daemon has nothing to do. It writes to its log as it works."""
        while self.unfinished():
            assert time.time() - self.log.stat().st_mtime < 300, self.log.read_text()[-2000:]
            time.sleep(0.2)

    def not_done(self) -> list[int]:
        return [task.id for task in self.store.tasks() if task.status != "done"]
