"""A clock that stands still until a test moves it."""

import asyncio
import threading
import time
from contextlib import contextmanager

import anyio

from orchestrator import clock


class ManualClock(clock.Clock):
    def __init__(self, start=None):
        self._now = start or time.time()
        self._timers = {}
        self._lock = threading.Lock()

    def now(self):
        return self._now

    def monotonic(self):
        return self._now

    def advance(self, seconds):
        """From any thread. Each wait that is now over is ended."""
        with self._lock:
            self._now += seconds
            for scope, (deadline, loop) in self._timers.items():
                if deadline <= self._now:
                    loop.call_soon_threadsafe(scope.cancel)

    def block(self, seconds):
        self.advance(max(seconds, 0))

    @contextmanager
    def move_on_after(self, seconds):
        with anyio.CancelScope() as scope:
            if seconds <= 0:
                scope.cancel()
            with self._lock:
                self._timers[scope] = (self._now + seconds, asyncio.get_running_loop())
            try:
                yield scope
            finally:
                with self._lock:
                    del self._timers[scope]
