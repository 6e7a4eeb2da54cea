"""Starts the program, and ends all that it started."""

import contextlib
import os
import signal
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from orchestrator.sandbox.runner import linux

Child = subprocess.Popen[bytes]
_TERM_GRACE_SECONDS = 2.0


class Command(NamedTuple):
    argv: Sequence[str]
    cwd: str
    env: Mapping[str, str]
    stdin: Path


def spawn(command: Command, *, pass_fds: Sequence[int] = (), dies_with_parent: bool = False) -> Child:
    """The child is killed if the runner dies.

    Pass `dies_with_parent` if the command arranges that itself. With no `preexec_fn`, Python can use the cheaper vfork.
    """
    linux.adopt_orphans()
    with command.stdin.open("rb") as stdin:
        return subprocess.Popen(
            command.argv,
            cwd=command.cwd,
            env=command.env,
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            pass_fds=pass_fds,
            start_new_session=True,
            preexec_fn=None if dies_with_parent else linux.die_with_parent,
        )


def end_tree(child: Child) -> None:
    """Terminate, wait, kill, reap. Only our own process group and children are signalled."""
    if child.poll() is None:
        os.killpg(child.pid, signal.SIGTERM)
        with contextlib.suppress(subprocess.TimeoutExpired):
            child.wait(_TERM_GRACE_SECONDS)
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(child.pid, signal.SIGKILL)
    child.wait()
    while orphans := linux.own_children():
        for pid in orphans:
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)
