"""Finds and ends a run's processes where the kernel does not keep them together: on macOS, or once the runner is dead.

A process belongs to the run if
- its environment has the run's mark,
- it was seen to belong earlier, going by its id and its start time,
- its parent belongs, or
- it shares a session that the run began with one that belongs. No process can join a session from outside.

So one escapes only if, between two looks, it leaves the session, loses its parent and shows no mark. It shows none if
it clears or overwrites its environment, and macOS hides the environment of its own protected programs, such as /bin/sh.
On Linux nobody looks until a runner has died, so there a process that shows no mark needs a relative that does.
"""

import contextlib
import json
import os
import signal
import time
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from orchestrator.sandbox.runner.process_table import Process, living_processes
from orchestrator.system import uses_linux
from orchestrator.workspace.files import write_atomically

_MARK_VARIABLE = "AGENT_FLOW_RUN"
_PATIENCE_SECONDS = 5.0


class ProcessTree:
    """What it knows is kept in the run's folder until the tree has been ended, so another process can finish that."""

    def __init__(self, folder: Path) -> None:
        self._record, self._lock = folder / "processes", folder / "lock"
        self._seen: dict[str, str] = {}
        """The start time for each id."""
        self._sessions: set[int] = set()
        self._program: int | None = None
        """Its id is also its session's, and is not reused while that session has a member."""
        self._trusts_program_id = True

    @cached_property
    def _mark(self) -> str:
        """A copy of the folder has another, and so has no claim on the original's processes."""
        lock = self._lock.stat()
        return f"{lock.st_ino}.{lock.st_mtime_ns}."

    def begin(self) -> dict[str, str]:
        """Returns the variables to start the program with."""
        if not uses_linux():  # The runner may die before `add_program`, and only Linux would then end the program.
            self._save()
        return {_MARK_VARIABLE: self._mark}

    def add_program(self, pid: int) -> None:
        self._program, self._sessions = pid, {pid}
        self._save()

    def look(self) -> None:
        """Note the present members, so that they are still known once they have lost their parents."""
        with contextlib.suppress(OSError):
            self._members()

    def end(self) -> None:
        """Kill every member. All are stopped first, or one could fork a child that its death then hides."""
        stopped: set[int] = set()
        deadline = time.monotonic() + _PATIENCE_SECONDS  # One may run as another user, or hang in the kernel.
        with contextlib.suppress(OSError):
            while (members := self._members()) and time.monotonic() < deadline:
                if running := members - stopped:
                    _signal(running, signal.SIGSTOP)
                else:
                    _signal(members, signal.SIGKILL)
                stopped = members
            stopped = members
        _signal(stopped, signal.SIGKILL)
        self.forget()

    def forget(self) -> None:
        with contextlib.suppress(OSError):
            self._record.unlink()

    def end_what_is_left(self, *, just_died: bool) -> None:
        """For a runner that died. Unless it `just_died`, the program's id may be a stranger's by now."""
        try:
            record = json.loads(self._record.read_bytes())
        except (OSError, ValueError):  # A power cut may have emptied it, and has then ended the processes too.
            return
        if record["mark"] == self._mark:
            self._program, self._seen, self._sessions = record["program"], record["seen"], set(record["sessions"])
            self._trusts_program_id = just_died
            self.end()

    def _members(self) -> set[int]:
        everybody = living_processes(with_environment=True)
        members = {p.pid for p in everybody if self._is_known(p)}
        members |= self._marked([p for p in everybody if p.pid not in members])
        while True:
            ours = [p for p in everybody if p.pid in members]
            sessions = {p.session for p in ours if p.session == p.pid or p.session in self._sessions}
            if not (more := {p.pid for p in everybody if p.parent in members or p.session in sessions} - members):
                break
            members |= more
        if (seen := {str(p.pid): p.started for p in ours}) != self._seen or sessions != self._sessions:
            self._seen, self._sessions = seen, sessions
            self._save()
        return members - {os.getpid()}

    def _is_known(self, process: Process) -> bool:
        is_with_program = self._trusts_program_id and process.session == self._program
        return is_with_program or self._seen.get(str(process.pid)) == process.started

    def _marked(self, processes: list[Process]) -> set[int]:
        """`ps` runs the arguments and the environment together, and somebody's `grep` for the mark is a stranger."""
        mark = f"{_MARK_VARIABLE}={self._mark}".encode()
        if not (counts := {p.pid: p.words.count(mark) for p in processes if mark in p.words}):
            return set()
        return {p.pid for p in living_processes(with_environment=False) if counts.get(p.pid, 0) > p.words.count(mark)}

    def _save(self) -> None:
        record = {"mark": self._mark, "program": self._program, "seen": self._seen, "sessions": list(self._sessions)}
        with contextlib.suppress(OSError):  # A full disk must not stop the run.
            write_atomically(self._record, json.dumps(record))


def start_guard(folder: Path) -> None:
    """Fork a process that ends the tree if this one dies first. It shares the run's locks, so the run lasts until then.

    Call it before there are threads. Linux needs none: there the program is told to die with its parent.
    """
    readable, writable = os.pipe()
    if os.fork():
        os.close(readable)
        return
    try:
        os.setsid()
        os.close(writable)
        os.read(readable, 1)  # Nothing is ever written, so this returns when the runner has gone.
        ProcessTree(folder).end_what_is_left(just_died=True)
    finally:
        os._exit(0)


def _signal(pids: Iterable[int], number: signal.Signals) -> None:
    for pid in pids:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.kill(pid, number)
