"""A story is a list of operations. At its end the operator answers every question, and the oracles have their say."""

import os
import re
import tempfile
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

from tests.stateful import oracles
from tests.stateful.by_hand import ByHand
from tests.stateful.commands import Commands
from tests.stateful.daemon import Daemon
from tests.stateful.git import git
from tests.stateful.on_forge import OnForge
from tests.stateful.oracles import is_open, require
from tests.stateful.system import System

_IN_MEMORY = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None
_MOST_ANSWERS = 12
"""For one task, once its agents behave and nobody else is in the way."""
_TO_ACCEPT = ("protected_path", "plan_approval", "split", "dependency_cancelled")


@contextmanager
def story(*, on_forge=False):
    with tempfile.TemporaryDirectory(dir=_IN_MEMORY) as folder, System(Path(folder), on_forge=on_forge) as system:
        told = Story(system)
        yield told
        told.finish()


class Story(Commands, Daemon, ByHand, OnForge):
    def __init__(self, system):
        self.system, self.witness = system, system.witness

    def finish(self):
        system = self.system
        self._stop_making_trouble()
        answers, tried = Counter(), set()
        while waiting := self._wait_for_questions():
            for name in waiting:
                task = system.tasks()[name]
                answers[name] += 1
                problem = task["escalation"] or task["merge_problem"]
                kind = task["escalation"]["kind"] if task["escalation"] else task["waiting_for"]
                require(answers[name] <= _MOST_ANSWERS, f"cannot be finished, for {kind}", f"{name}: {problem}")
                self._answer(name, task, tried)
        tasks = system.tasks()
        oracles.check_runs(self.witness, tasks, system.programs.live)
        require(not system.store.audit().problems, "broke the audit chain", system.store.audit().problems)
        unmerged = [f"refs/heads/{task['branch']}" for task in tasks.values() if task["status"] == "cancelled"]
        if system.forge:
            require(not system.forge.double.breaches, "misused the forge", system.forge.double.breaches)
            git(system.repo, "fetch", "origin")
        cancelled = [folder for name, folder in system.taken.items() if tasks[name]["status"] == "cancelled"]
        oracles.check_nothing_is_lost(self.witness, system.repositories, system.base_tip, unmerged, cancelled)
        self.witness.counts["kills"] += system.kills.count
        self.witness.counts["refs that keep left-out work"] += sum(len(task["kept"]) for task in tasks.values())
        self.witness.counts.update(f"tasks {task['status']}" for task in tasks.values())

    def _stop_making_trouble(self):
        system = self.system
        system.kills.countdown = None
        system.agents.quirks.clear()
        self.lose_replies(0)
        self.unpause()
        self.remove_worktree()
        self.configure(task_usd=None, day_usd=None)

    def _wait_for_questions(self):
        """The names of the tasks that need a person, once all has happened that will by itself."""
        system = self.system
        for _ in range(_MOST_ANSWERS):
            self.work()
            tasks, inbox = system.tasks(), {waiting.task.id for waiting in system.store.inbox.oldest()}
            asking = [
                name
                for name, task in tasks.items()
                if (task["id"] in inbox and task["waiting_for"] != "veto") or task["waiting_for"] == "handback"
            ]
            if asking or not (system.programs.live or system.store.with_work() or any(map(is_open, tasks.values()))):
                return asking
            self.wait(10)
        oracles.check_nobody_is_stuck(tasks, inbox)
        raise oracles.Broken("stuck outside the inbox", "a closed task is never cleaned up")

    def _answer(self, name, task, tried):
        """As an operator would who wants the task done, and does as they are advised."""
        if task["waiting_for"] == "handback":
            self.take(name)
            if not self.handback(name) and (advice := re.search(r"Run `git (merge .*?)`", self.system.last_refusal)):
                git(self.system.taken[name], *advice[1].split())
        elif escalation := task["escalation"]:
            if escalation["kind"] == "environment" and self.mend_base():
                return
            accepts = escalation["kind"] in _TO_ACCEPT and "accept" in escalation["options"]
            self.resolve(name, "accept" if accepts else "retry")
        elif (name, task["head"], task["round"]) in tried and task["merge_problem"]:
            self.rework(name)
        else:
            tried.add((name, task["head"], task["round"]))
            self.approve(name)
