"""Following a run from a coroutine, with no thread and no polling."""

import os
import signal
import threading
from contextlib import closing
from pathlib import Path

import anyio
import pytest

from orchestrator import unix_sockets
from orchestrator.config.sandbox import SandboxConfig
from orchestrator.sandbox import wakeups
from orchestrator.sandbox.backend import Access, StepFolders
from orchestrator.sandbox.bubblewrap.backend import Bubblewrap
from orchestrator.sandbox.network import proxy_variables
from orchestrator.sandbox.runner.routes import Network
from orchestrator.sandbox.runs import Run, RunSecrets, RunSpec
from orchestrator.workspace.files import is_locked, locked
from tests.sandbox.python_runs import ECHO, next_line, start
from tests.support.marks import linux_only
from tests.support.processes import runner_of
from tests.support.web_server import fetch
from tests.support.world import PYTHON, until


@pytest.fixture
def echo(tmp_path):
    """A run of ECHO, and our end of its FIFO. The folder's path is too long for a socket's address."""
    folder = tmp_path / ("long" * 30)
    folder.mkdir()
    os.mkfifo(folder / "input")
    with closing(start(folder, ECHO)) as run, (folder / "input").open("wb", buffering=0) as feed:
        until(lambda: run.tail("stdout", 100).endswith("\n"))
        yield run, feed


async def stays_asleep(wait):
    """Whether a call blocks, allowing for a wake-up or two that were already on their way."""
    for _ in range(3):
        with anyio.move_on_after(0.6) as scope:
            await wait()
        if scope.cancelled_caught:
            return True
    return False


@pytest.mark.parametrize("has_proc", [True, False])
async def test_every_follower_is_woken_by_earlier_and_later_output_and_not_by_silence(echo, has_proc, monkeypatch):
    if not has_proc:
        monkeypatch.setattr(unix_sockets, "_OWN_DESCRIPTORS", "/absent")
    run, feed = echo
    with closing(Run(run.folder)) as rejoined:
        assert await next_line(run) == await next_line(rejoined)
        assert await stays_asleep(rejoined.news)

        feed.write(b"more\n")

        assert await next_line(run) == b"more\n"
        assert await next_line(rejoined) == b"more\n"


async def test_a_killed_runner_wakes_every_task_that_waits_and_none_held_a_thread(echo):
    run, _ = echo
    runner, threads, endings = int(await next_line(run)), set(threading.enumerate()), []

    async def follow():
        while (result := run.result()) is None:
            await run.news()
        endings.append(result.ending)

    async def finish():
        endings.append((await run.finished()).ending)

    with anyio.fail_after(60):
        async with anyio.create_task_group() as group:
            for waiter in (follow, follow, finish, finish):
                group.start_soon(waiter)
            await anyio.wait_all_tasks_blocked()
            assert set(threading.enumerate()) <= threads
            os.kill(runner, signal.SIGKILL)

    assert endings == ["lost"] * 4


async def test_output_does_not_wake_a_wait_for_the_end(echo):
    run, feed = echo
    with closing(wakeups.Wakeups(run.folder, on_output=False)) as exit_only:
        assert await stays_asleep(exit_only.wait)
        feed.write(b"more\n")
        with anyio.move_on_after(0.6) as scope:
            await exit_only.wait()
        assert scope.cancelled_caught

    feed.close()

    assert (await run.finished()).exit_code == 0


async def test_a_chatty_program_wakes_its_follower_five_times_a_second_at_most(tmp_path):
    woken = 0
    with closing(start(tmp_path, "import time\nfor n in range(500): print(n); time.sleep(0.002)")) as run:
        while (result := run.result()) is None:
            await run.news()
            woken += 1

    assert len(list(run.new_lines(to_the_end=True))) == 500
    assert woken <= 5 * result.seconds + 15  # The rest are retries between the socket's closing and the lock's.


async def test_starting_and_following_a_run_leaves_no_thread_or_descriptor(tmp_path):
    threads = set(threading.enumerate())
    start(tmp_path / "first", "pass").wait()  # The connection to the fork server is opened once, and kept.
    descriptors = len(list(Path("/dev/fd").iterdir()))

    with closing(start(tmp_path, "import time; print(1); time.sleep(300)")) as run:
        await next_line(run)

    assert len(list(Path("/dev/fd").iterdir())) <= descriptors
    assert set(threading.enumerate()) <= threads
    run.stop()
    assert (await run.finished()).ending == "stopped"


async def test_output_during_a_cancelled_wait_still_wakes_the_next(echo):
    run, feed = echo
    await next_line(run)
    assert await stays_asleep(run.news)

    feed.write(b"more\n")

    assert await next_line(run) == b"more\n"


async def test_a_program_that_cannot_start_wakes_its_follower(tmp_path):
    with closing(Run(tmp_path / "run")) as run, anyio.fail_after(60):
        run.start(RunSpec(argv=(str(tmp_path / "absent"),), cwd="/", timeout=60, stall_timeout=60), RunSecrets())
        while (result := run.result()) is None:
            await run.news()

    assert result.ending == "unstarted"


def start_confined(world, script, holding=()):
    sandbox = Bubblewrap(SandboxConfig(), world.repo, (), world.folder / "state")
    access = Access(StepFolders(world.stage, world.stage, world.stage), writable=True, programs=[PYTHON])
    argv = tuple(sandbox.wrap(["/bin/sh", "-c", script], access))
    run, env = Run(world.folder / "run"), {"PATH": os.defpath, **proxy_variables(Network())}
    spec = RunSpec(argv=argv, cwd="/", timeout=120, stall_timeout=120, handle=sandbox.handle, network=Network())
    run.start(spec, RunSecrets(env=env), holding=holding)
    return run


@linux_only
async def test_a_refusal_wakes_a_follower_though_nothing_is_printed(world, site):
    server = site()
    script = f"{fetch(server.url, through_proxy=True)} >/dev/null 2>&1; sleep 300"
    with closing(start_confined(world, script)) as run, anyio.fail_after(60):
        while not run.refusals():
            await run.news()

        assert [target for target, _ in run.refusals()] == [server.host]
        assert run.result() is None
        run.stop()
        assert (await run.finished()).ending == "stopped"


@linux_only
async def test_a_killed_runner_takes_its_sandbox_with_it_and_frees_its_locks(world):
    slot, in_use = world.folder / "slot.lock", world.stage / "in-use.lock"
    # A process in a session of its own holds a lock, which tells us when it has died.
    daemon = (
        "import fcntl, os, time; os.setsid(); file = open('in-use.lock', 'w'); fcntl.flock(file, fcntl.LOCK_EX); "
        "print(1); time.sleep(300)"
    )
    with locked(slot) as descriptor:
        run = start_confined(world, f'{PYTHON} -ISuc "{daemon}" & wait', holding=[descriptor])
    with closing(run), anyio.fail_after(60):
        await next_line(run)
        assert is_locked(slot)
        assert is_locked(in_use)

        os.kill(runner_of(os.getpid()), signal.SIGKILL)

        assert (await run.finished()).ending == "lost"
    until(lambda: not is_locked(slot) and not is_locked(in_use))
    assert run.tail("stdout", 100) == "1\n"
