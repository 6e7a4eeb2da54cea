"""TAKT, another orchestrator, on the same workload. It has no network but loopback."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from processes import descendants
from workload import make_repository

PACKAGE = "takt@0.39.0"
_OFFLINE = ("bwrap", "--unshare-net", "--dev-bind", "/", "/")
_AGENT = """#!/bin/sh
reply='[REVIEW:1]' more=
case "$*" in *DO_IMPLEMENT*) reply='[IMPLEMENT:1]'; echo $$ > task.txt;; esac
case "$*" in *--json-schema*) more=', "structured_output": {"step": 1, "reason": "ok"}';; esac
printf '{"type": "result", "subtype": "success", "is_error": false, "result": "%s"%s}\\n' "$reply" "$more"
"""
_CONFIG = {
    "language": "en",
    "provider": "claude",
    "concurrency": 4,
    "task_poll_interval_ms": 100,
    "notification_sound": False,
    "analytics": {"enabled": False},
}
_WORKFLOW = """
name: b
initial_step: implement
max_steps: 6
steps:
- {name: implement, persona: coder, edit: true, instruction: DO_IMPLEMENT, rules: [{condition: Done, next: review}]}
- name: review
  persona: reviewer
  edit: false
  instruction: DO_REVIEW
  rules: [{condition: Approved, next: COMPLETE}, {condition: Needs fix, next: implement}]
"""


def install(folder: Path) -> list[str]:
    """Returns its command. Call it while the environment is still the user's."""
    node = shutil.which("node") or sys.exit("The peer needs node and npm.")
    program = folder / "node_modules/.bin/takt"
    if not program.exists():
        flags = ("--ignore-scripts", "--no-audit", "--no-fund", "--silent")
        subprocess.run(["npm", "install", *flags, "--prefix", folder, PACKAGE], check=True)
    return [node, str(program.resolve())]


class Peer:
    def __init__(self, command: list[str], folder: Path, *, files: int, tasks: int) -> None:
        self.command, self.repository, self.log, self.tasks = command, folder / "repository", folder / "log", tasks
        home, agent = folder / "home", folder / "agent"
        path = f"{os.defpath}:{Path(command[0]).parent}"
        self.env = {"HOME": str(home), "PATH": path, "NO_UPDATE_NOTIFIER": "1"}
        common = {"status": "pending", "workflow": "b", "worktree": True, "created_at": "2026-01-01T00:00:00Z"}
        common |= {"started_at": None, "completed_at": None}
        queue = [{"name": f"t{n}", "slug": f"t{n}", "content": f"task {n}", "branch": f"b/t{n}"} for n in range(tasks)]
        folder.mkdir()
        make_repository(self.repository, files)
        for file, text in {
            agent: _AGENT,
            home / ".gitconfig": "[user]\nname = benchmark\nemail = benchmark@localhost\n",
            home / ".takt/config.yaml": json.dumps(_CONFIG | {"claude_cli_path": str(agent)}),
            home / ".takt/workflows/b.yaml": _WORKFLOW,
            self.repository / ".takt/tasks.yaml": json.dumps({"tasks": [task | common for task in queue]}),
        }.items():
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text)
        agent.chmod(0o755)

    def _start(self, word: str) -> "subprocess.Popen[bytes]":
        argv = [*_OFFLINE, *self.command, word]
        with self.log.open("wb") as log:
            return subprocess.Popen(
                argv, cwd=self.repository, env=self.env, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )

    def work(self) -> None:
        self._start("run").wait()
        done = (self.repository / ".takt/tasks.yaml").read_text().count("status: completed")
        assert done == self.tasks, self.log.read_text()[-2000:]

    @contextmanager
    def watching(self) -> Iterator[int]:
        """Its process id, once it says that it waits for tasks."""
        wrapper = self._start("watch")
        try:
            while "Waiting for tasks" not in self.log.read_text():
                assert wrapper.poll() is None, self.log.read_text()[-2000:]
                time.sleep(0.005)
            yield next(descendants(wrapper.pid))
        finally:
            for pid in list(descendants(wrapper.pid)):
                os.kill(pid, signal.SIGKILL)
            wrapper.wait()
