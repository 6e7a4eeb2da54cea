"""A runner that the last release started has no socket, and is still followed and stopped after an upgrade."""

import os
import signal
import subprocess
from contextlib import closing

import anyio
import pytest

from orchestrator import clock
from orchestrator.sandbox.runs import Run
from tests.sandbox.python_runs import ECHO, next_line
from tests.support import release
from tests.support.world import require

_START = """
import sys
from pathlib import Path
from orchestrator.sandbox.runs import Private, Run, Spec

spec = Spec(argv=(sys.executable, "-ISuc", sys.argv[2]), cwd=sys.argv[1], timeout=120, stall_timeout=120)
Run(Path(sys.argv[1], "run")).start(spec, Private())
"""


class StoppedClock(clock.Clock):
    """A runner lives in real time, so following one must not depend on a test's clock being moved."""

    def move_on_after(self, seconds):
        return anyio.CancelScope()


@pytest.fixture
def echo(tmp_path):
    """A run of ECHO whose supervisor was the release and has exited, and our end of its FIFO."""
    try:
        release.install()
    except release.ReleaseMissing as error:
        require(f"{error} The release", present=False)
    os.mkfifo(tmp_path / "input")
    env = os.environ | {"PYTHONPATH": str(release.FOLDER)}
    subprocess.run([*release.PYTHON, "-c", _START, tmp_path, ECHO], env=env, check=True)
    with (
        closing(Run(tmp_path / "run")) as run,
        (tmp_path / "input").open("wb", buffering=0) as feed,
        clock.using(StoppedClock()),
    ):
        assert not any(path.is_socket() for path in run.folder.iterdir())
        yield run, feed


async def test_its_output_and_result_are_collected(echo):
    run, feed = echo
    await next_line(run)

    feed.write(b"more\n")
    assert await next_line(run) == b"more\n"
    feed.close()

    with anyio.fail_after(60):
        assert (await run.finished()).exit_code == 0


async def test_it_can_be_stopped(echo):
    run, _ = echo
    await next_line(run)

    run.stop()

    with anyio.fail_after(60):
        assert (await run.finished()).ending == "stopped"


async def test_it_is_lost_if_it_is_killed(echo):
    run, _ = echo

    os.kill(int(await next_line(run)), signal.SIGKILL)

    with anyio.fail_after(60):
        assert (await run.finished()).ending == "lost"
