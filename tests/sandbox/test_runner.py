"""The detached runner, with tiny real children."""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest

from orchestrator.sandbox import forkserver_client, runs
from orchestrator.sandbox.bubblewrap.backend import Bubblewrap
from orchestrator.sandbox.runner.routes import Network
from orchestrator.sandbox.runs import MAX_LINE_BYTES, Run, RunSecrets, RunSpec
from tests.sandbox.python_runs import start
from tests.support.marks import linux_only
from tests.support.world import ROOT, until


def test_a_huge_prompt_and_line_pass_while_stderr_floods(tmp_path):
    code = "import sys; sys.stderr.write('e' * 20_000_000); print(sys.stdin.read()); print('last')"

    run = start(tmp_path, code, stdin="x" * 10 * 2**20)

    assert run.wait().exit_code == 0
    assert [len(line) for line in run.new_lines(to_the_end=True)] == [10 * 2**20 + 1, 5]


def test_a_line_past_the_limit_is_cut_and_the_next_is_whole(tmp_path):
    run = start(tmp_path, f"print('x' * {2 * MAX_LINE_BYTES}); print('last', end='')")
    run.wait()

    assert [len(line) for line in run.new_lines(to_the_end=True)] == [MAX_LINE_BYTES + 1, 4]


@pytest.mark.parametrize("stream", ["stdout", "stderr"])
def test_endless_output_ends_the_program_and_does_not_fill_the_disk(tmp_path, stream):
    run = start(tmp_path, f"import sys\nwhile True: print('x' * 1000, file=sys.{stream})", max_output=50_000)

    assert run.wait().ending == "flooded"
    assert (run.folder / stream).stat().st_size == 50_000


def test_the_two_outputs_count_together(tmp_path):
    run = start(tmp_path, "import sys; print('x' * 30_000); print('x' * 30_000, file=sys.stderr)", max_output=50_000)

    assert run.wait().ending == "flooded"


def test_a_program_that_gives_its_result_and_never_exits_is_ended_with_the_result_kept(tmp_path):
    run = start(
        tmp_path, 'import time; print(\'{"type": "result"}\'); time.sleep(300)', final_events=("result",), grace=0.1
    )

    assert run.wait().ending == "lingered"
    assert list(run.new_lines(to_the_end=True)) == [b'{"type": "result"}\n']


def test_an_event_that_merely_contains_the_final_one_ends_nothing(tmp_path):
    code = 'import time; print(\'{"input": {"type": "result"}}\'); time.sleep(0.3)'

    assert start(tmp_path, code, final_events=("result",), grace=0.01).wait().ending == "exited"


def test_another_supervisor_can_stop_a_run_knowing_only_its_folder(tmp_path):
    first = start(tmp_path, "import time; time.sleep(300)")
    second = Run(first.folder)
    assert second.started
    assert not second.ours
    assert second.result() is None

    second.stop()

    assert second.wait().ending == first.wait().ending == "stopped"


def test_a_runner_that_died_is_lost_and_stopping_it_signals_nobody(tmp_path):
    run = start(tmp_path, "pass")
    run.wait()
    (run.folder / "result.json").unlink()

    Run(run.folder).stop()

    assert Run(run.folder).result().ending == "lost"


@linux_only
def test_a_run_outlives_the_forkserver_that_forked_it_and_the_next_gets_a_new_one(tmp_path):
    for name in ("line", "go"):
        os.mkfifo(tmp_path / name)
    first = start(tmp_path, "import os; open('line', 'w').write(str(os.getppid())); open('go').read()")

    runner = (tmp_path / "line").read_text()
    forkserver = int(Path(f"/proc/{runner}/stat").read_text().rpartition(")")[2].split()[1])
    assert b"runner.forkserver" in Path(f"/proc/{forkserver}/cmdline").read_bytes()

    os.kill(forkserver, signal.SIGKILL)

    (tmp_path / "second").mkdir()
    assert start(tmp_path / "second", "pass").wait().exit_code == 0
    (tmp_path / "go").write_text("")
    assert first.wait().exit_code == 0


def test_the_environment_is_given_whole_and_never_written_down(tmp_path):
    run = start(tmp_path, "import os; assert os.environ['SECRET'].endswith('memory') and 'HOME' not in os.environ")

    assert run.wait().exit_code == 0
    assert not any(b"only-in" in path.read_bytes() for path in run.folder.iterdir() if path.is_file())


def reply_to_a_full_disk(disk):
    """Runs where `disk` is a small file system."""
    fill = "f = open('filler', 'wb', 0)\ntry:\n  while True: f.write(bytes(4096))\nexcept OSError: print('reply')"
    run = start(disk, f"import os; open('pid', 'w').write(str(os.getpid()))\n{fill}", wait_for_room=60)
    until((disk / "filler").exists)
    until(lambda: not Path("/proc", (disk / "pid").read_text()).exists())
    time.sleep(0.3)  # Time enough for a runner that does not wait for room to give up.
    print(run.result())
    (disk / "filler").unlink()
    print(run.wait().exit_code, *run.new_lines(to_the_end=True))


@linux_only
def test_a_reply_is_held_while_the_disk_is_full(world):
    code = f"from tests.sandbox.test_runner import *; reply_to_a_full_disk(Path({str(world.stage)!r}))"
    small_disk = ["bwrap", "--dev-bind", "/", "/", "--size", str(2**20), "--tmpfs", world.stage]

    output = subprocess.check_output([*small_disk, sys.executable, "-c", code], cwd=ROOT, text=True)

    assert output == "None\n0 b'reply\\n'\n"


@pytest.fixture
def patch_forkserver(monkeypatch):
    """Gives runs a fork server of their own, which first executes this statement."""

    def replace(statement):
        monkeypatch.setattr(
            forkserver_client, "_PROGRAM", forkserver_client._PROGRAM.replace("; main()", f"; {statement}; main()")
        )
        monkeypatch.setattr(runs, "forkserver", forkserver_client.Forkserver())

    return replace


@linux_only
def test_a_runner_that_cannot_load_says_why(tmp_path, patch_forkserver):
    patch_forkserver("import half_installed")

    with pytest.raises(OSError, match="No module named 'half_installed'"):
        start(tmp_path, "pass")


@linux_only
def test_a_runner_of_a_later_version_asks_for_a_restart(tmp_path, patch_forkserver):
    patch_forkserver("sys.modules['orchestrator.sandbox.runner.main'].VERSION += 1")

    assert start(tmp_path, "pass").wait().error == "agent-flow was replaced while it ran. Start it again."


@linux_only
def test_a_runners_death_does_not_release_a_sandbox_that_it_was_setting_up(world, patch_forkserver):
    pid, ran = world.stage / "pid", world.stage / "ran"
    die = f"lambda self, _: (open('{pid}', 'w', 1).write(f'{{self.pid}}\\n'), os._exit(0))"
    patch_forkserver(
        f"import os, orchestrator.sandbox.bubblewrap.handle as handle; handle.BwrapHandle._release = {die}"
    )
    sandbox = (world.bin / "bwrap", "--unshare-all", "--die-with-parent", "--dev-bind", "/", "/")
    argv = tuple(map(str, (*sandbox, world.bin / "touch", ran)))
    run = Run(world.stage / "run")

    spec = RunSpec(argv=argv, cwd="/", timeout=60, stall_timeout=60, handle=Bubblewrap.handle, network=Network())
    run.start(spec, RunSecrets())

    assert run.wait().ending == "lost"
    time.sleep(0.3)  # Time enough for a released sandbox to run its program.
    assert not ran.exists()
    with suppress(ProcessLookupError):
        os.kill(int(pid.read_text()), signal.SIGKILL)
