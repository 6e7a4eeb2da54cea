"""Refuses a config or prompts that an agent wrote, as when the operator checks out a task's branch to read it."""

import time
from dataclasses import dataclass

from orchestrator import clock
from orchestrator.config.loading import FILE_NAME
from orchestrator.config.reload import UNTRUSTED_CONFIG
from orchestrator.config.roles import FOLDER
from orchestrator.domain.errors import SetupError
from orchestrator.workspace.repository import Repository

_TASKS = "agent/task-"
_LONGEST_SWITCH_SECONDS = 10


@dataclass(frozen=True)
class OperatorsCheckout:
    repository: Repository

    def wait_for_git(self) -> None:
        """Git writes the files first, under this lock, and moves HEAD last."""
        root = self.repository.root
        lock = root / (self.repository.git.maybe("rev-parse", "--git-path", "index.lock") or ".git/index.lock")
        deadline = clock.monotonic() + _LONGEST_SWITCH_SECONDS
        while lock.exists() and clock.monotonic() < deadline:
            time.sleep(0.05)

    def check_trusted(self) -> None:
        if branch := self._task_branch():
            others = (f"--exclude={_TASKS}*", "--branches", f"--exclude=*/{_TASKS}*", "--remotes")
            if self.repository.git("rev-list", "-1", "HEAD", "--not", *others, "--", FILE_NAME, FOLDER):
                problem = f"{branch} is checked out, and changes {FILE_NAME} or {FOLDER}/, which no task may set."
                raise SetupError(UNTRUSTED_CONFIG, f"{problem} Switch back to your own branch.")

    def _task_branch(self) -> str | None:
        """Also with a detached HEAD at its tip."""
        query = ("for-each-ref", "--points-at=HEAD", "--format=%(HEAD)%(refname:lstrip=2)", "refs/heads/")
        here = (self.repository.git.maybe(*query) or "").split("\n")
        names = [line[1:] for line in [line for line in here if line.startswith("*")] or here]
        return next((name for name in names if name.startswith(_TASKS)), None)
