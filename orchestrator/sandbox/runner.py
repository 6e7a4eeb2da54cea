"""Runs one program to its end, whatever becomes of the supervisor.

Usage: python -I -S runner.py FOLDER STOP_FD, with the program's environment as JSON on stdin, so
that no key is written to disk. It inherits the folder's lock and holds it until it exits.

It imports only the standard library, to stay small. It outlives upgrades, so `spec.json` and
`result.json` carry a version.
"""

import contextlib
import json
import os
import selectors
import signal
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

VERSION = 1
_TERM_GRACE_SECONDS = 2.0
_DRAIN_SECONDS = 2.0
_LONGEST_FINAL_EVENT = 4 * 1024 * 1024
_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36


class Stream:
    """One of the program's outputs, copied to a file up to a limit."""

    def __init__(self, path: Path, limit: int, final_events: list[str]) -> None:
        self.file = path.open("wb", buffering=0)
        self.room = limit
        self.final_events = final_events
        self.line = bytearray()
        self.said_all = False

    def take(self, chunk: bytes) -> None:
        self.file.write(chunk[: max(self.room, 0)])
        self.room -= len(chunk)
        if not self.final_events:
            return
        *ended, rest = chunk.split(b"\n")
        for part in ended:
            self.said_all = self.said_all or self._is_final(self.line + part)
            self.line.clear()
        if len(self.line) < _LONGEST_FINAL_EVENT:
            self.line += rest

    def _is_final(self, line: bytearray) -> bool:
        if not any(f'"{name}"'.encode() in line for name in self.final_events):
            return False
        try:
            event = json.loads(line)
        except (ValueError, RecursionError):
            return False
        return isinstance(event, dict) and event.get("type") in self.final_events


class Watch:
    """Copies a program's output until something ends it."""

    def __init__(self, folder: Path, spec: dict[str, Any], child: "subprocess.Popen[bytes]") -> None:
        assert child.stdout
        assert child.stderr
        self.spec, self.child = spec, child
        self.stdout = Stream(folder / "stdout", spec["max_output"], spec["final_events"])
        self.selector = selectors.DefaultSelector()
        self.selector.register(child.stdout, selectors.EVENT_READ, self.stdout)
        self.selector.register(child.stderr, selectors.EVENT_READ, Stream(folder / "stderr", spec["max_output"], []))
        self.last_output = time.monotonic()

    def until_the_end(self, stop_fd: int, signal_fd: int) -> str:
        self.selector.register(stop_fd, selectors.EVENT_READ)
        self.selector.register(signal_fd, selectors.EVENT_READ)
        deadlines = {"timeout": time.monotonic() + self.spec["timeout"]}
        try:
            while self.child.poll() is None:
                deadlines["stalled"] = self.last_output + self.spec["stall_timeout"]
                if self.stdout.said_all:
                    deadlines.setdefault("lingered", time.monotonic() + self.spec["grace"])
                ending = min(deadlines, key=lambda name: deadlines[name])
                if deadlines[ending] <= time.monotonic():
                    return ending
                if self.stdout.room < 0:
                    return "flooded"
                for fd in self._pump(min(deadlines[ending] - time.monotonic(), 60)):
                    if fd == stop_fd or set(os.read(fd, 256)) - {signal.SIGCHLD}:
                        return "stopped"
            return "exited"
        finally:
            self.selector.unregister(stop_fd)
            self.selector.unregister(signal_fd)

    def drain(self) -> None:
        deadline = time.monotonic() + _DRAIN_SECONDS
        while self.selector.get_map() and time.monotonic() < deadline:
            self._pump(0.1)

    def _pump(self, timeout: float) -> list[int]:
        """Copy what is ready. Returns the other descriptors that want attention."""
        others = []
        for key, _ in self.selector.select(timeout):
            if key.data is None:
                others.append(key.fd)
            elif chunk := os.read(key.fd, 1 << 16):
                key.data.take(chunk)
                self.last_output = time.monotonic()
            else:
                self.selector.unregister(key.fd)
        return others


def prctl(option: int, value: int) -> None:
    """Linux's finer control of descendants. Elsewhere the process group has to do."""
    if sys.platform == "linux":
        import ctypes

        ctypes.CDLL(None).prctl(option, value, 0, 0, 0)


def own_children() -> list[int]:
    listed = Path(f"/proc/self/task/{os.getpid()}/children")
    if listed.exists():
        return [int(pid) for pid in listed.read_text().split()]
    children = []
    for status in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            if int(status.read_bytes().rpartition(b")")[2].split()[1]) == os.getpid():
                children.append(int(status.parent.name))
    return children


def end_tree(child: "subprocess.Popen[bytes]") -> None:
    """Terminate, wait, kill, reap. Only our own process group and children are signalled."""
    if child.poll() is None:
        os.killpg(child.pid, signal.SIGTERM)
        with contextlib.suppress(subprocess.TimeoutExpired):
            child.wait(_TERM_GRACE_SECONDS)
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(child.pid, signal.SIGKILL)
    child.wait()
    while orphans := own_children():
        for pid in orphans:
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)


def run(folder: Path, stop_fd: int, env: dict[str, str]) -> dict[str, Any]:
    spec = json.loads((folder / "spec.json").read_bytes())
    if spec["version"] != VERSION:
        return {"ending": "unstarted", "error": f"this runner cannot read spec version {spec['version']}"}
    signal_fd, wake_fd = os.pipe()
    os.set_blocking(wake_fd, False)
    signal.set_wakeup_fd(wake_fd)
    for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: None)
    prctl(_PR_SET_CHILD_SUBREAPER, 1)
    try:
        with (folder / "stdin").open("rb") as stdin:
            child = subprocess.Popen(
                spec["argv"],
                cwd=spec["cwd"],
                env=env,
                stdin=stdin,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                start_new_session=True,
                preexec_fn=lambda: prctl(_PR_SET_PDEATHSIG, signal.SIGKILL),
            )
    except OSError as error:
        return {"ending": "unstarted", "error": str(error)}
    try:
        watch = Watch(folder, spec, child)
        ending = watch.until_the_end(stop_fd, signal_fd)
    finally:
        end_tree(child)
    watch.drain()
    if watch.stdout.room < 0:
        ending = "flooded"
    elif watch.stdout.said_all and ending != "exited":
        ending = "lingered"
    return {"ending": ending, "exit_code": child.returncode}


def main() -> None:
    folder, started = Path(sys.argv[1]), time.monotonic()
    result = run(folder, int(sys.argv[2]), json.load(sys.stdin))
    result |= {"version": VERSION, "seconds": round(time.monotonic() - started, 3)}
    with (folder / "result.new").open("w") as file:
        json.dump(result, file)
        file.flush()
        os.fsync(file.fileno())
    (folder / "result.new").replace(folder / "result.json")


if __name__ == "__main__":
    main()
