"""Starts the program, and ends all that it started."""

import contextlib
import os
import signal
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from orchestrator.sandbox.runner import linux

Child = subprocess.Popen[bytes]
_TERM_GRACE_SECONDS = 2.0


def spawn(argv: Sequence[str], cwd: str, env: Mapping[str, str], stdin: Path, cell: linux.Cell | None) -> Child:
    linux.adopt_orphans()
    with stdin.open("rb") as file:
        return subprocess.Popen(
            argv,
            cwd=cwd,
            env=env,
            stdin=file,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            pass_fds=cell.inherited if cell else (),
            start_new_session=True,
            # bubblewrap sees to that itself, which spares us a whole fork.
            preexec_fn=None if cell else linux.die_with_parent,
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
