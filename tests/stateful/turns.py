"""Runs agent-flow's coroutines and its programs on one thread, a turn at a time, always in the same order.

A turn is one call that would have gone to a pool of threads, or one half of a program's run. A story can stop between
any two turns, and let a person act there.
"""

import asyncio
import contextvars
from collections import deque

import anyio
import anyio.lowlevel
from anyio import to_thread

from orchestrator.sandbox.wakeups import Wakeups
from tests.stateful.kills import Killed


class Turns:
    def __init__(self, monkeypatch, kills, clock):
        self.queue = deque()
        """What can happen next, oldest first."""
        self.after_each = []
        self._kills, self._clock = kills, clock
        self._loop, self._main = asyncio.new_event_loop(), None
        self._waiting = {"turn": [], "lock": [], "program": []}
        monkeypatch.setattr(to_thread, "run_sync", self._call_in_turn)
        monkeypatch.setattr(anyio, "sleep", lambda seconds: self._wait_for("lock"))
        monkeypatch.setattr(Wakeups, "wait", lambda wakeups: self._wait_for("program"))

    @property
    def is_running(self):
        """Whether there is a supervisor. There is never more than one."""
        return self._main is not None

    def start(self, coroutine):
        assert self._main is None
        self._main = self._loop.create_task(coroutine)
        self.settle()

    def take(self):
        """Take one turn. False if nothing can happen until a person acts or time passes."""
        self.settle()
        self._wake("lock")
        self.settle()
        if not self.queue:
            return False
        self._clock.advance(0.001)
        self.queue.popleft()()
        self.settle()
        return True

    def program_ended(self):
        self._wake("program")

    def settle(self):
        """Let each coroutine go on to its next wait. Raises `Killed`, or whatever else ended the supervisor."""
        with self._kills.exposed():
            while self._main and not self._main.done() and (self._loop._ready or self._kills.is_dying):
                if self._kills.is_dying:
                    self._main.cancel()
                    self._wake(*self._waiting)
                self._loop.call_soon(self._loop.stop)
                self._loop.run_forever()
            was_killed = self._kills.is_dying
        if not was_killed:
            with self._kills.exposed(False):
                for call in self.after_each:
                    call()
        if self._main and self._main.done():
            ended, self._main = self._main, None
            if was_killed:
                ended.cancelled() or ended.exception()
                raise Killed
            ended.result()
        elif self._main and self._loop._ready:  # A program that was asked to stop has done so.
            self.settle()

    def close(self):
        self._loop.close()

    async def _call_in_turn(self, call, *args, **options):
        """As on a thread, a call that has been handed over is made even if its step is cancelled meanwhile."""
        await anyio.lowlevel.checkpoint()
        with anyio.CancelScope(shield=True):
            await self._wait_for("turn")
        return contextvars.copy_context().run(call, *args)

    async def _wait_for(self, what):
        if not self._kills.is_dying:
            woken = self._loop.create_future()
            self._waiting[what].append(woken)
            if what == "turn":
                self.queue.append(lambda: woken.done() or woken.set_result(None))
            try:
                await woken
            finally:
                self._waiting[what].remove(woken)
        if self._kills.is_dying:
            raise Killed

    def _wake(self, *kinds):
        for woken in [woken for kind in kinds for woken in self._waiting[kind] if not woken.done()]:
            woken.set_result(None)
