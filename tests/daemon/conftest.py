import json

import pytest

from tests.support.world import OWN_FILE, until


class Backlog:
    """A world in which each task edits a file of its own, with words for the daemon."""

    own_file = OWN_FILE

    def __init__(self, world):
        self.world = world
        world.script(implementer=[OWN_FILE])

    def __getattr__(self, name):
        return getattr(self.world, name)

    def add(self, count=1, *flags):
        return [self.do("add", "Add a file", *flags) for _ in range(count)]

    def serve_until_idle(self):
        """Returns its log."""
        done = self.flow("serve", "--until-idle")
        assert done.code == 0, done.err
        return [json.loads(line) for line in done.err.splitlines()]

    def start_daemon(self):
        with (self.folder / "daemon.log").open("ab") as log:
            child = self.spawn("serve", stdout=log, stderr=log)
        until(lambda: child.poll() is not None or f'"pid": {child.pid}' in self.log)
        assert child.poll() is None, self.log
        return child

    @property
    def log(self):
        return (self.folder / "daemon.log").read_text()

    def waits(self):
        """What each task waits for, or else its status."""
        return [task["waiting_for"] or task["status"] for task in self.do("status")["tasks"]]

    def until_waits(self, *expected):
        until(lambda: self.waits() == list(expected))

    def order(self, role="implementer"):
        return [call.context["task"] for call in self.calls(role)]

    def harness(self, keys, name="scripted"):
        """Add keys to the scripted harness's table, or make a copy of it under another name."""
        text = (self.repo / "agent-flow.toml").read_text()
        argv = next(line for line in text.splitlines() if line.startswith("argv ="))
        if name == "scripted":
            self.write({"agent-flow.toml": text.replace(argv, f"{argv}\n{keys}", 1)})
        else:
            self.write({"agent-flow.toml": f"{text}\n[harnesses.{name}]\n{argv}\n{keys}\n"})


@pytest.fixture
def backlog(world):
    return Backlog(world)
