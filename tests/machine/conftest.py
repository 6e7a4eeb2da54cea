import contextlib
import json
import re
import shutil

import pytest

from tests.support.world import OWN_FILE, until


class Several:
    """A world with several repositories, which share its HOME and its scripted agents."""

    own_file = OWN_FILE

    def __init__(self, world):
        self.world = world
        world.script(implementer=[OWN_FILE])

    def __getattr__(self, name):
        return getattr(self.world, name)

    def make(self, *names, listed=True):
        """Copies of the world's repository, as it is configured now."""
        for name in names:
            shutil.copytree(self.repo, self.folder / name, ignore=shutil.ignore_patterns("agent-flow"))
            if listed:
                self.do("repos", "add", self.folder / name)

    def set_machine(self, toml):
        with self.machine_config.open("a") as file:
            file.write(f"{toml}\n")

    def inside(self, name):
        return contextlib.chdir(self.folder / name)

    def do_in(self, name, *args, code=0):
        with self.inside(name):
            return self.do(*args, code=code)

    def add(self, name, count=1):
        for _ in range(count):
            self.do_in(name, "add", f"For {name}")

    def waits(self):
        """For each listed repository, what each task waits for, or else its status."""
        found = self.do("status", "--all")["repositories"]
        return {each["name"]: [task["waiting_for"] or task["status"] for task in each["tasks"]] for each in found}

    def until_waits(self, **expected):
        until(lambda: self.waits() == expected, pause=0.1)

    def implemented(self):
        """The repository of each implementer's run so far."""
        return [re.search(r"For (\w+)", call.context["criteria"][0]["text"])[1] for call in self.calls("implementer")]

    def serve_until_idle(self):
        """Returns its log."""
        done = self.flow("serve", "--all", "--until-idle")
        assert done.code == 0, done.err
        return [json.loads(line) for line in done.err.splitlines()]

    def start_daemon(self):
        with (self.folder / "daemon.log").open("ab") as log:
            return self.spawn("serve", "--all", stdout=log, stderr=log, cwd=self.home)

    def served(self):
        return {each["name"]: each["served"] or each["problem"] for each in self.do("repos")["repositories"]}


@pytest.fixture
def several(world):
    return Several(world)
