"""The detached runner, with tiny real children."""

import os
import signal
import sys
from pathlib import Path

from orchestrator.sandbox.runs import MAX_LINE_BYTES, Private, Run, Spec
from orchestrator.workspace.files import plant, remove


def start(folder, code, stdin="", **limits):
    run = Run(folder / "run")
    spec = Spec(
        argv=(sys.executable, "-ISuc", code), cwd=str(folder), **{"timeout": 120, "stall_timeout": 120} | limits
    )
    run.start(spec, Private(env={"SECRET": "only-in-memory"}), stdin)
    return run


def test_a_huge_prompt_and_line_pass_while_stderr_floods(tmp_path):
    code = "import sys; sys.stderr.write('e' * 20_000_000); print(sys.stdin.read()); print('last')"

    run = start(tmp_path, code, stdin="x" * 10 * 2**20)

    assert run.wait().exit_code == 0
    assert [len(line) for line in run.new_lines(to_the_end=True)] == [10 * 2**20 + 1, 5]


def test_a_line_past_the_limit_is_cut_and_the_next_is_whole(tmp_path):
    run = start(tmp_path, f"print('x' * {2 * MAX_LINE_BYTES}); print('last', end='')")
    run.wait()

    assert [len(line) for line in run.new_lines(to_the_end=True)] == [MAX_LINE_BYTES + 1, 4]


def test_endless_output_ends_the_program_and_does_not_fill_the_disk(tmp_path):
    run = start(tmp_path, "while True: print('x' * 1000)", max_output=50_000)

    assert run.wait().ending == "flooded"
    assert (run.folder / "stdout").stat().st_size == 50_000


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
    assert (second.started, second.ours, second.result()) == (True, False, None)

    second.stop()

    assert second.wait().ending == first.wait().ending == "stopped"


def test_a_runner_that_died_is_lost_and_stopping_it_signals_nobody(tmp_path):
    run = start(tmp_path, "pass")
    run.wait()
    (run.folder / "result.json").unlink()

    Run(run.folder).stop()

    assert Run(run.folder).result().ending == "lost"


def test_a_run_outlives_the_nursery_that_forked_it_and_the_next_gets_a_new_one(tmp_path):
    for name in ("line", "go"):
        os.mkfifo(tmp_path / name)
    first = start(tmp_path, "import os; open('line', 'w').write(str(os.getppid())); open('go').read()")

    runner = (tmp_path / "line").read_text()
    nursery = int(Path(f"/proc/{runner}/stat").read_text().rpartition(")")[2].split()[1])
    assert b"runner.nursery" in Path(f"/proc/{nursery}/cmdline").read_bytes()

    os.kill(nursery, signal.SIGKILL)

    (tmp_path / "second").mkdir()
    assert start(tmp_path / "second", "pass").wait().exit_code == 0
    (tmp_path / "go").write_text("")
    assert first.wait().exit_code == 0


def test_the_environment_is_given_whole_and_never_written_down(tmp_path):
    run = start(tmp_path, "import os; assert os.environ['SECRET'].endswith('memory') and 'HOME' not in os.environ")

    assert run.wait().exit_code == 0
    assert not any(b"only-in" in path.read_bytes() for path in run.folder.iterdir() if path.is_file())


def test_files_are_planted_and_removed_without_following_an_agents_links(tmp_path):
    home, outside = tmp_path / "home", tmp_path / "outside"
    for folder in (home, outside):
        folder.mkdir()
    (outside / "config").write_text("the user's")
    (home / ".cli").symlink_to(outside)
    (home / "schema").symlink_to(outside / "config")
    (home / "link").symlink_to(outside)

    plant(home, ".cli/config", "ours")
    plant(home, "schema", "ours")
    assert (home / ".cli/config").read_text() == (home / "schema").read_text() == "ours"
    (home / ".cli").chmod(0o500)
    remove(home)

    assert (outside / "config").read_text() == "the user's"
    assert not home.exists()
