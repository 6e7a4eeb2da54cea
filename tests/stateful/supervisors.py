"""The daemon, and the commands that run steps themselves. Both are agent-flow's own main loop, driven by turns."""

import os
import signal
from contextlib import suppress

from orchestrator.bootstrap import engine_of, open_project
from orchestrator.supervisor import driver
from orchestrator.supervisor.foreground import ForegroundRun
from orchestrator.supervisor.poll_loop import PollLoop
from tests.stateful.kills import Killed
from tests.stateful.oracles import Broken

_MOST_TURNS = 20_000
_PATIENCE = 5
"""How many minutes the operator watches a command wait before pressing Ctrl-C."""


class Supervisors:
    def __init__(self, monkeypatch, folder, turns, programs, kills, clock):
        self._folder, self._turns, self._programs, self._kills, self._clock = folder, turns, programs, kills, clock
        self._dispatcher = self._wakeups = None
        monkeypatch.setattr(driver, "run_with_signals", self._run_in_foreground)

    @property
    def has_daemon(self):
        return self._dispatcher is not None

    def work(self, until=lambda: False, *, starts=True):
        """Until the condition holds, which it returns, or nothing more can happen, or the daemon is killed."""
        with suppress(Killed):
            if starts and not self.has_daemon:
                self._turns.start(self._serve())
            for _ in range(_MOST_TURNS):
                if until():
                    return True
                self._pass_on_wakeups()
                if not self._turns.take() and not self._pass_on_wakeups():
                    return False
            raise Broken("never idle", "the daemon never runs out of things to do")
        return False

    def kill_daemon(self):
        with suppress(Killed):
            self._kills.strike()
            self._turns.settle()

    def stop_daemon(self, *, detach):
        self._dispatcher.stop(detach=detach)
        self.work(lambda: not self.has_daemon)
        if self.has_daemon:
            raise Broken("no exit", "the daemon does not stop")

    def attend(self, project, task_id, *, paid):
        """What `resume` does, or without `paid` what `approve`, `cancel` and `take` do, when there is no daemon."""
        project.use_base_of(task_id)
        ForegroundRun(engine_of(project), task_id, lambda entry: None, paid=paid).attend()

    async def _serve(self):
        project = open_project(self._folder)
        try:
            with project.daemon.acquire() as self._wakeups:
                polls = PollLoop(project)
                self._dispatcher = engine_of(project).dispatcher(retries=True, is_worker=False, poll_now=polls.hurry)
                await self._dispatcher.run(polls.poll, lambda: False)
        finally:
            self._dispatcher = None
            project.store.database.close()

    def _pass_on_wakeups(self):
        with suppress(BlockingIOError):
            if self.has_daemon and os.read(self._wakeups, 65536):
                self._dispatcher.wake()
                return True
        return False

    def _run_in_foreground(self, main, on_signal):
        with self._kills.exposed(False):
            self._turns.start(main())
            minutes = 0
            for _ in range(_MOST_TURNS):
                if not self._turns.is_running:
                    return
                if not self._turns.take() and self._turns.is_running:
                    minutes += 1
                    self._clock.advance(60)
                    if minutes == _PATIENCE:
                        on_signal(signal.SIGINT)
        raise Broken("never idle", "a command never ends")
