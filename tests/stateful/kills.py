"""`kill -9` for code that runs in this process.

The kill comes just before a chosen side effect: a git call, a write to the store, a file's replacement or a request.
It raises `Killed`. Until the victim has unwound, every other side effect raises that too, so no `finally` block can
tidy up what a real kill would leave behind.
"""

import io
import os
import subprocess
import threading
from contextlib import contextmanager

import httpx

from orchestrator.store.sqlite import SQLite

_COUNTED = ((subprocess, "Popen"), (os, "replace"), (SQLite, "_begin_writing"), (httpx.Client, "send"))
_NOT_COUNTED = ((io, "open"), (os, "open"), (os, "unlink"), (os, "rename"), (os, "mkdir"), (os, "rmdir"))
"""How many of these there are depends on the times of files, and a story must replay exactly."""


class Killed(BaseException):
    pass


class Kills:
    def __init__(self, monkeypatch):
        self.countdown = None
        """How many more side effects agent-flow may have, if a kill is due."""
        self.is_dying = False
        self.count = 0
        self._is_exposed = False
        for owner, name in (*_COUNTED, *_NOT_COUNTED):
            monkeypatch.setattr(owner, name, self._guarded(getattr(owner, name), (owner, name) in _COUNTED))

    def _guarded(self, effect, counts):
        thread = threading.current_thread()  # The forge answers on other threads, and is never killed.

        def guarded(*args, **options):
            if self._is_exposed and threading.current_thread() is thread:
                if counts and self.countdown is not None:
                    self.countdown -= 1
                    if self.countdown < 0:
                        self.strike()
                if self.is_dying:
                    raise Killed
            return effect(*args, **options)

        return guarded

    def strike(self):
        self.countdown, self.is_dying = None, True
        self.count += 1

    @contextmanager
    def exposed(self, is_exposed=True):
        """Around agent-flow's own code. With False, around an agent's or a person's within that."""
        before, self._is_exposed = self._is_exposed, is_exposed
        try:
            yield
        finally:
            self._is_exposed = before
            self.is_dying = self.is_dying and before
