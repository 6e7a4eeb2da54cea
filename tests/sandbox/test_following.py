"""Following a run from a coroutine, with no thread and no polling."""

import os
import signal
import threading
from contextlib import closing
from pathlib import Path

import anyio
import pytest

from orchestrator.sandbox import wakeups
from orchestrator.sandbox.runs import Run
from tests.sandbox.python_runs import start
from tests.support.world import until

ECHO = "import os; print(os.getppid())\nfor line in open('input'): print(line, end='')"


@pytest.fixture
def echo(tmp_path):
    """A run that prints its runner's process id and then copies a FIFO, and our end of that FIFO."""
    folder = tmp_path / ("long" * 30)
    folder.mkdir()
    os.mkfifo(folder / "input")
    with closing(start(folder, ECHO)) as run, (folder / "input").open("wb", buffering=0) as feed:
        until(lambda: run.tail("stdout", 100).endswith("\n"))
        yield run, feed


async def next_line(run):
    with anyio.fail_after(60):
        while True:
            await run.news()
            for line in run.new_lines(to_the_end=False):
                return line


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
        monkeypatch.setattr(wakeups, "_OWN_DESCRIPTORS", Path("/absent"))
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


async def test_a_runner_with_no_socket_is_still_followed(echo):
    run, feed = echo
    (run.folder / wakeups.SOCKET_NAME).unlink()
    rejoined = Run(run.folder)
    assert int(await next_line(rejoined))

    feed.close()

    assert (await rejoined.finished()).exit_code == 0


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
