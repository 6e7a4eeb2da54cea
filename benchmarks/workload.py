"""A scratch repository whose tasks are done by instant shell agents, in the sandbox, and merge by themselves."""

import os
import subprocess
import sys
from pathlib import Path

from orchestrator.actions import queueing
from orchestrator.actions.project import Project
from orchestrator.cli.output import configure_logging

_AGENT = """#!/bin/sh
run="$AGENT_FLOW_TASK $AGENT_FLOW_ROLE $AGENT_FLOW_ROUND"
echo "$run" >> {stage}/started
sleep {seconds}
if [ "$AGENT_FLOW_ROLE" = implementer ]; then
  echo "$run" > "task-$AGENT_FLOW_TASK.txt"
  echo '{{"status": "ready_for_review", "summary": "Add a file."}}'
else
  printf '{{"status": "approved", "round": %s, "summary": "Fine.", "findings": [], "coverage": ["task-%s.txt"],
    "criteria": [{{"id": "C1", "met": true}}]}}' "$AGENT_FLOW_ROUND" "$AGENT_FLOW_TASK"
fi
"""
_CONFIG = """
gates = [{{ name = "tests", run = "true" }}]
harnesses.shell.argv = ["{stage}/agent"]
implementer.harness = "shell"
reviewer.harness = "shell"
merge = {{ policy = "auto", veto_window = 0 }}
sandbox.write = ["{stage}"]
console.port = 0
"""


class Workload:
    def __init__(self, folder: Path, agent_seconds: float = 0) -> None:
        self.stage, self.repository, self.log = folder / "stage", folder / "repository", folder / "daemon.log"
        for path in (self.stage, self.repository, folder / "home"):
            path.mkdir()
        os.environ.clear()
        os.environ.update(HOME=str(folder / "home"), PATH=os.defpath)
        (self.stage / "agent").write_text(_AGENT.format(stage=self.stage, seconds=agent_seconds))
        (self.stage / "agent").chmod(0o755)
        (self.repository / "agent-flow.toml").write_text(_CONFIG.format(stage=self.stage))
        self.git("init", "-q", "-b", "main")
        self.git("add", ".")
        self.git("-c", "user.name=benchmark", "-c", "user.email=benchmark@localhost", "commit", "-qm", "Begin")
        configure_logging("warning")
        self.project = Project(self.repository)

    def git(self, *args: str) -> str:
        return subprocess.check_output(["git", *args], cwd=self.repository, text=True)

    def add(self) -> None:
        queueing.add(self.project, "Add a file")

    def serve(self, *flags: str) -> "subprocess.Popen[bytes]":
        with self.log.open("ab") as log:
            argv = [sys.executable, "-m", "orchestrator", "serve", *flags]
            return subprocess.Popen(argv, cwd=self.repository, stdout=log, stderr=log)

    def unfinished(self) -> int:
        return len(self.project.store.with_work())

    def not_done(self) -> list[int]:
        return [task.id for task in self.project.store.tasks() if task.status != "done"]
