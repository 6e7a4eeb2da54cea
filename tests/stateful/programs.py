"""Stands in for the detached runner. It keeps a run's folder as the real one does, and outlives a supervisor too.

Gates are real shell commands. Agents are functions: see agents.py.
"""

import json
import os
import select
import subprocess
from pathlib import Path

from orchestrator.sandbox.forkserver_client import Forkserver


class Programs:
    def __init__(self, monkeypatch, turns, start_agent):
        self.live = []
        self._turns, self._start_agent = turns, start_agent
        turns.after_each.append(self._attend)
        monkeypatch.setattr(Forkserver, "warm", lambda server: None)
        monkeypatch.setattr(Forkserver, "spawn", lambda server, *request: self.live.append(Program(*request)))

    def hurry(self):
        """The slow agents finish."""
        for program in self.live:
            if program.is_slow:
                program.is_slow = False
                self._queue(program)

    def close(self):
        for program in self.live:
            program.release()

    def _attend(self):
        for program in list(self.live):
            if not program.has_begun:
                program.begin(self._start_agent)
                if not program.is_slow:
                    self._queue(program)
            if program.is_asked_to_stop():
                self._end(program, {"ending": "stopped"})

    def _queue(self, program):
        self._turns.queue.append(lambda: program in self.live and self._end(program, program.finish()))

    def _end(self, program, result):
        (program.folder / "result.json").write_text(json.dumps(result))
        program.release()
        self.live.remove(program)
        self._turns.program_ended()


class Program:
    def __init__(self, request, descriptors, handle):
        request = json.loads(request)
        self.folder, self.env = Path(request["folder"]), request["private"]["env"]
        self.spec = json.loads((self.folder / "spec.json").read_bytes())
        self.role = self.env.get("AGENT_FLOW_ROLE", "gate")
        self.task_id = int(self.folder.parents[2].name)
        self.has_begun = self.is_slow = False
        self._agent = None
        _, stop, _, *locks = descriptors
        self._stop, self._locks = os.dup(stop), [os.dup(lock) for lock in locks]

    def begin(self, start_agent):
        self.has_begun = True
        (self.folder / "stdout").touch()
        if self.role != "gate":
            self._agent = start_agent(self.env, Path(self.spec["cwd"]), (self.folder / "stdin").read_text())
            self.is_slow = self._agent.is_slow

    def finish(self):
        if self._agent:
            code, out, errors = self._agent.finish()
        else:
            done = subprocess.run(self.spec["argv"], cwd=self.spec["cwd"], env=self.env, capture_output=True, text=True)
            code, out, errors = done.returncode, done.stdout, done.stderr
        (self.folder / "stdout").write_text(out)
        (self.folder / "stderr").write_text(errors)
        return {"ending": "exited", "exit_code": code}

    def is_asked_to_stop(self):
        return bool(select.select([self._stop], [], [], 0)[0])

    def release(self):
        for descriptor in (self._stop, *self._locks):
            os.close(descriptor)
