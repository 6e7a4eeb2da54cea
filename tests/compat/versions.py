"""The release and today's code behind one interface, so that a test can do the same with each."""

import json
import os
import subprocess
import time
from pathlib import Path

from tests.support import release
from tests.support.world import ROOT, Done, until

_HERE = Path(__file__).parent
_ZONE_AT_NOON = f"NOON{time.gmtime().tm_hour - 12}"
"""A time zone in which it is now midday, so that "today" is the same day for every command that is compared."""


class Version:
    """Runs its commands in the current directory and environment, which a `World` sets."""

    def __init__(self, folder):
        """`folder` holds this version's `orchestrator` package."""
        self.folder, self._server = folder, None

    @property
    def env(self):
        return {**os.environ, "PYTHONPATH": str(self.folder), "TZ": _ZONE_AT_NOON}

    def flow(self, *args):
        """Runs a command to its end, in a process that is kept for the next one."""
        if self._server is None:
            argv = [*release.PYTHON, _HERE / "command_server.py"]
            self._server = subprocess.Popen(argv, env=self.env, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
            assert json.loads(self._server.stdout.readline()) == str(self.folder / "orchestrator")
        request = {"args": list(map(str, args)), "env": self.env, "cwd": str(Path.cwd())}
        self._server.stdin.write(json.dumps(request).encode() + b"\n")
        self._server.stdin.flush()
        if not (answer := self._server.stdout.readline()):
            self.close()
            raise AssertionError(f"`{args}` crashed in {self.folder}. The traceback is in the captured stderr.")
        return Done(*json.loads(answer))

    def do(self, *args, code=0):
        """The command's JSON, after checking its exit code."""
        done = self.flow(*args, "--json")
        assert done.code == code, done.out + done.err
        return done.json

    def describe(self, part):
        return json.loads(subprocess.check_output([*release.PYTHON, _HERE / "describe.py", part], env=self.env))

    def spawn(self, world, *args):
        """Starts a command as a process of its own, which writes to `daemon.log` in the world's folder."""
        with (world.folder / "daemon.log").open("ab") as log:
            streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            argv = [*release.COMMAND, *map(str, args)]
            world.children.append(subprocess.Popen(argv, env=self.env, start_new_session=True, **streams))
        return world.children[-1]

    def start_daemon(self, world, command="serve"):
        daemon, log = self.spawn(world, command), world.folder / "daemon.log"
        until(lambda: daemon.poll() is not None or f'"pid": {daemon.pid}' in log.read_text())
        assert daemon.poll() is None, log.read_text()
        return daemon

    def close(self):
        if self._server:
            with self._server as server:
                self._server = None
                server.kill()


def the_release():
    return Version(release.FOLDER)


def todays():
    return Version(ROOT)
