"""One story's machine: a repository, agent-flow, its agents and perhaps a forge, with the oracles looking on."""

import json
import os
import re
import sqlite3
import subprocess
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import cached_property

import pytest
import structlog

from orchestrator import clock
from orchestrator.bootstrap import open_project
from orchestrator.config import reload
from orchestrator.domain.errors import FlowError
from orchestrator.project.project import Project
from orchestrator.views.documents import task_json
from tests.stateful import oracles
from tests.stateful.agents import Agents
from tests.stateful.forge import Forge
from tests.stateful.git import git
from tests.stateful.kills import Killed, Kills
from tests.stateful.programs import Programs
from tests.stateful.rules import Rules
from tests.stateful.supervisors import Supervisors
from tests.stateful.turns import Turns
from tests.stateful.witness import Witness
from tests.support.manual_clock import ManualClock
from tests.support.world import World, system_programs

_START = 1_900_000_000
_MACHINE_CONFIG = """
[harnesses.scripted]
argv = ["true"]
prices.run = 1
[[reviewers]]
name = "general"
[sandbox]
backend = "none"
[limits]
min_free_disk = "1MB"
"""


class System(ExitStack):
    def __init__(self, folder, *, on_forge):
        super().__init__()
        self.clock, self.witness, self.base = ManualClock(_START), Witness(), "main"
        self.taken = {}
        self.last_refusal = ""
        """The folder that `take` last printed for each task."""
        patch = self.enter_context(pytest.MonkeyPatch.context())
        self.enter_context(clock.using(self.clock))
        self.log = self.enter_context(structlog.testing.capture_logs())
        patch.setattr(reload, "_SETTLE_SECONDS", 0)
        self._date_commits_by_the_clock(patch)

        self.world = World(folder, patch, system_programs())
        self.repo = self.world.repo
        self.world.git("branch", "old")
        first = {"agent-flow.toml": Rules().text(), "src/shared.txt": "one\ntwo\nthree\n", "deploy/settings.txt": "x\n"}
        self.first_commit = self.base_tip = self.world.commit(first)
        self.forge = self.enter_context(Forge(self.world, self.clock)) if on_forge else None
        self.name_base("main")

        self.kills = Kills(patch)
        self.turns = Turns(patch, self.kills, self.clock)
        self.agents = Agents(self.witness, self.name_of)
        self.programs = Programs(patch, self.turns, self.agents.start)
        self.supervisors = Supervisors(patch, self.repo, self.turns, self.programs, self.kills, self.clock)
        self._host = open_project(self.repo).host
        self.store = self._host.store
        self._watcher = self.enter_context(closing(sqlite3.connect(self.store.database.path)))
        self._logs, self._tasks, self._version = {}, {}, None
        self.callback(self._shut_down)

    def _date_commits_by_the_clock(self, patch):
        """Otherwise, whether two like commits have one id would depend on the second in which each was made."""
        start = subprocess.Popen

        def dated(*args, env=None, **options):
            dates = dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), f"{self.clock.now():.0f} +0000")
            return start(*args, env={**(os.environ if env is None else env), **dates}, **options)

        patch.setattr(subprocess, "Popen", dated)

    def _shut_down(self):
        if self.turns.is_running:
            self.supervisors.kill_daemon()
        self.programs.close()
        self.turns.close()
        self.store.database.close()

    def name_base(self, base):
        self.base = base
        self.world.machine_config.write_text(
            f'base = "{base}"{_MACHINE_CONFIG}{self.forge.table if self.forge else ""}'
        )

    @property
    def repositories(self):
        """Changes land in the last."""
        return [self.repo, self.forge.bare] if self.forge else [self.repo]

    def read_base(self):
        return git(self.repositories[-1], "rev-parse", f"refs/heads/{self.base}")

    def tasks(self):
        """As `status --json` has them, by name. A task's name is its title, and a second of one title gets a +."""
        [version] = self._watcher.execute("PRAGMA data_version").fetchall()
        if version != self._version:
            self._tasks, self._version = {}, version
            for task in sorted(self.store.tasks(), key=lambda task: task.id):
                name = task.spec.title
                while name in self._tasks:
                    name += "+"
                self._tasks[name] = task_json(task)
        return self._tasks

    def name_of(self, task_id):
        return next(name for name, task in self.tasks().items() if task["id"] == task_id)

    def is_about_to_land(self, task):
        """Whether its merge may be past its last look at what people have done. While a gate runs, it is not."""
        return task.waiting_for == "merge" and all(program.task_id != task.id for program in self.programs.live)

    @contextmanager
    def command(self):
        """One command of the operator's, as a process of its own. Its `ending` is done, refused or killed."""
        command = Command(lambda: Project(self.repo, lambda repository, state: self._host))
        try:
            with suppress(Killed), self.kills.exposed():
                yield command
                command.ending = "done"
        except FlowError as error:
            self.witness.told.add(error.message)
            self.last_refusal = error.message
            command.ending = "refused"

    def look(self, *, by_daemon):
        """Read all that agent-flow has to tell, and judge whatever it has landed."""
        witness = self.witness
        for task in self.tasks().values():
            log = self._logs.setdefault(task["id"], self._host.task_log(task["id"]))
            witness.told |= {json.dumps(task), *(entry.text for entry in log.unread())}
        witness.told |= {str(entry) for entry in self.log if entry["log_level"] == "error"}
        self.log.clear()
        oracles.check_all_is_well(witness)
        if (tip := self.read_base()) == self.base_tip:
            return
        folder = self.repositories[-1]
        for commit in git(folder, "rev-list", "--first-parent", "--reverse", f"{self.base_tip}..{tip}").split():
            parents, _, message = git(folder, "log", "-1", "--format=%P%n%B", commit).partition("\n")
            oracles.require(parents.split()[0] == self.base_tip, "rewrote the base", commit)
            name = self.name_of(int(re.search(r"(?m)^Agent-Flow-Task: (\d+)$", message)[1]))
            oracles.check_landing(witness, self.repositories, self.base_tip, commit, name, by_daemon=by_daemon)
            self.base_tip = commit
        oracles.require(tip == self.base_tip, "rewrote the base", tip)


class Command:
    def __init__(self, open_project):
        self._open_project, self.ending = open_project, "killed"

    @cached_property
    def project(self):
        return self._open_project()
