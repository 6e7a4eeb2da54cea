"""Copies the program's output to files, until it ends or must be ended."""

import json
import os
import selectors
import signal
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from orchestrator.sandbox.runner.masking import Masker
from orchestrator.sandbox.runner.processes import Child
from orchestrator.sandbox.runner.spool import Spool

_DRAIN_SECONDS = 2.0
_MAX_FINAL_EVENT_BYTES = 4 * 1024 * 1024


class Stream:
    """One of the program's outputs, masked and copied to a file up to a limit."""

    def __init__(self, path: Path, limit: int, final_events: list[str], secrets: Iterable[str]) -> None:
        self.file = Spool(path)
        self.masker = Masker(secrets)
        self.limit = limit
        self.written = 0
        self.final_events = final_events
        self.line = bytearray()
        self.saw_final_event = False

    def write(self, chunk: bytes) -> None:
        chunk = self.masker.feed(chunk)
        self.file.add(chunk[: max(self.limit - self.written, 0)])
        self.written += len(chunk)
        if not self.final_events:
            return
        *ended, rest = chunk.split(b"\n")
        for part in ended:
            self.saw_final_event = self.saw_final_event or self._is_final(self.line + part)
            self.line.clear()
        if len(self.line) < _MAX_FINAL_EVENT_BYTES:
            self.line += rest

    def _is_final(self, line: bytearray) -> bool:
        if not any(f'"{name}"'.encode() in line for name in self.final_events):
            return False
        try:
            event = json.loads(line)
        except (ValueError, RecursionError):
            return False
        return isinstance(event, dict) and event.get("type") in self.final_events


class Monitor:
    def __init__(self, folder: Path, spec: dict[str, Any], child: Child, secrets: list[str]) -> None:
        assert child.stdout
        assert child.stderr
        self.spec, self.child = spec, child
        self.stdout = Stream(folder / "stdout", spec["max_output"], spec["final_events"], secrets)
        self.stderr = Stream(folder / "stderr", spec["max_output"], [], secrets)
        self.selector = selectors.DefaultSelector()
        self.selector.register(child.stdout, selectors.EVENT_READ, self.stdout)
        self.selector.register(child.stderr, selectors.EVENT_READ, self.stderr)
        self.last_output = time.monotonic()
        self.before_output: Callable[[], None] = lambda: None
        self.last_heard_from_model: Callable[[], float] = lambda: 0.0

    @property
    def is_flooded(self) -> bool:
        """Whether the two outputs together have passed the limit."""
        return self.stdout.written + self.stderr.written > self.stdout.limit

    def until_ended(self, stop_fd: int, signal_fd: int, check: Callable[[], str | None], interval: float) -> str:
        """Returns the run's ending. `check` is called at each interval, and may return an ending of its own."""
        self.selector.register(stop_fd, selectors.EVENT_READ)
        self.selector.register(signal_fd, selectors.EVENT_READ)
        deadlines = {"timeout": time.monotonic() + self.spec["timeout"]}
        next_check = time.monotonic() + interval
        try:
            while self.child.poll() is None:
                deadlines["stalled"] = max(self.last_output, self.last_heard_from_model()) + self.spec["stall_timeout"]
                if self.stdout.saw_final_event:
                    deadlines.setdefault("lingered", time.monotonic() + self.spec["grace"])
                ending = min(deadlines, key=lambda name: deadlines[name])
                if deadlines[ending] <= time.monotonic():
                    return ending
                if self.is_flooded:
                    return "flooded"
                if next_check <= time.monotonic():
                    if reason := check():
                        return reason
                    next_check = time.monotonic() + interval
                for fd in self._copy_ready(min(deadlines[ending], next_check) - time.monotonic()):
                    if fd == stop_fd or set(os.read(fd, 256)) - {signal.SIGCHLD}:
                        return "stopped"
            return "exited"
        finally:
            self.selector.unregister(stop_fd)
            self.selector.unregister(signal_fd)

    def drain(self) -> None:
        """Copy what is left in the pipes. A process that escaped us may hold them open, so there is a deadline."""
        deadline = time.monotonic() + _DRAIN_SECONDS
        while self.selector.get_map() and time.monotonic() < deadline:
            self._copy_ready(0.1)

    def _copy_ready(self, timeout: float) -> list[int]:
        """Copy the output that is ready. Returns the other descriptors that are readable."""
        others = []
        for key, _ in self.selector.select(timeout):
            if key.data is None:
                others.append(key.fd)
            elif chunk := os.read(key.fd, 1 << 16):
                self.before_output()
                key.data.write(chunk)
                self.last_output = time.monotonic()
            else:
                key.data.write(b"")
                self.selector.unregister(key.fd)
        return others
