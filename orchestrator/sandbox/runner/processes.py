"""Starts the program, and ends all that it started."""

import contextlib
import os
import signal
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from orchestrator.sandbox.runner import linux
from orchestrator.sandbox.runner.tree import ProcessTree
from orchestrator.system import uses_linux

_TERM_GRACE_SECONDS = 2.0


class Child(subprocess.Popen[bytes]):
    tree: ProcessTree | None = None
    """None if the kernel ends the whole tree with the runner."""

    def note_descendants(self) -> None:
        """Call it now and then. On Linux there is no need, since orphans come to the runner."""
        if self.tree and not uses_linux():
            self.tree.look()


class Command(NamedTuple):
    argv: Sequence[str]
    cwd: str
    env: Mapping[str, str]
    stdin: Path
    tree: ProcessTree


def spawn(command: Command, *, pass_fds: Sequence[int] = (), dies_with_parent: bool = False) -> Child:
    """The child is killed if the runner dies.

    Pass `dies_with_parent` if, on Linux, the command arranges that itself for all that it starts. With no `preexec_fn`,
    Python can use the cheaper vfork.
    """
    if uses_linux():
        linux.adopt_orphans()
    tree = None if dies_with_parent and uses_linux() else command.tree
    with command.stdin.open("rb") as stdin:
        child = Child(
            command.argv,
            cwd=command.cwd,
            env={**tree.begin(), **command.env} if tree else command.env,
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            pass_fds=pass_fds,
            start_new_session=True,
            preexec_fn=linux.die_with_parent if tree and uses_linux() else None,
        )
    if tree:
        tree.add_program(child.pid)
    child.tree = tree
    child.note_descendants()
    return child


def end_tree(child: Child) -> None:
    """Terminate, wait, kill, reap. Only our own process group and descendants are signalled."""
    if child.poll() is None:
        child.note_descendants()
        _signal_group(child, signal.SIGTERM)
        with contextlib.suppress(subprocess.TimeoutExpired):
            child.wait(_TERM_GRACE_SECONDS)
    if child.tree and not uses_linux():
        child.tree.end()
    _signal_group(child, signal.SIGKILL)
    child.wait()
    while uses_linux() and (orphans := linux.own_children()):
        for pid in orphans:
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)
    if child.tree:
        child.tree.forget()


def _signal_group(child: Child, number: signal.Signals) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):  # macOS gives the second for a group of zombies.
        os.killpg(child.pid, number)
