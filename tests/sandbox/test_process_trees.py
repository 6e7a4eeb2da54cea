"""No process outlives its run, with Linux's help or without, and no stranger is signalled."""

import json
import os
import shutil
import signal
import subprocess
import sys

import pytest

from orchestrator.sandbox.runner.process_table import living_processes
from orchestrator.sandbox.runs import Run
from orchestrator.system import PORTABLE_VARIABLE
from orchestrator.workspace.files import is_locked
from tests.sandbox.python_runs import start
from tests.support.marks import linux_only
from tests.support.world import until

SLEEP = "import time; print(flush=True); time.sleep(120)"
FAMILY = f"""
import fcntl, os, signal, subprocess, sys, time

def descendant(name, *, leaves_session, keeps_environment, is_orphan):
    '''It ignores SIGTERM, and holds a lock for as long as it lives.'''
    lock = open(name + '.lock', 'w')
    fcntl.flock(lock, fcntl.LOCK_EX)
    def begin():
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        os.setsid() if leaves_session else os.setpgid(0, 0)
        if is_orphan and os.fork():
            os._exit(0)
    env = None if keeps_environment else {{}}
    argv = [sys.executable, '-ISc', {SLEEP!r}]
    subprocess.Popen(argv, env=env, preexec_fn=begin, stdin=lock, stdout=subprocess.PIPE).stdout.readline()
    lock.close()

descendant('daemon', leaves_session=True, keeps_environment=True, is_orphan=True)
descendant('job', leaves_session=False, keeps_environment=False, is_orphan=True)
"""
UNMARKED_CHILD = "descendant('child', leaves_session=True, keeps_environment=False, is_orphan=False)\n"
WAIT = "print(os.getppid()); time.sleep(120)"


@pytest.fixture(params=[pytest.param("0", marks=linux_only, id="linux"), pytest.param("1", id="portable")])
def either_way(request, monkeypatch):
    monkeypatch.setenv(PORTABLE_VARIABLE, request.param)


@pytest.fixture
def portable(monkeypatch):
    monkeypatch.setenv(PORTABLE_VARIABLE, "1")


@pytest.fixture
def stranger():
    started = []

    def begin(*arguments):
        argv = [sys.executable, "-ISc", SLEEP, *arguments]
        started.append(subprocess.Popen(argv, stdout=subprocess.PIPE, start_new_session=True))
        started[-1].stdout.readline()
        return started[-1]

    yield begin
    for process in started:
        with process:
            process.kill()


def alive(folder):
    return sorted(lock.stem for lock in folder.glob("*.lock") if is_locked(lock))


def runner_once_ready(run):
    return int(until(lambda: list(run.new_lines(to_the_end=False)))[0])


def record(run):
    return json.loads((run.folder / "processes").read_text())


def is_undisturbed(process):
    return os.waitpid(process.pid, os.WNOHANG | os.WUNTRACED) == (0, 0)


def test_what_a_program_leaves_when_it_exits_is_ended(either_way, tmp_path):
    run = start(tmp_path, FAMILY)

    assert run.wait().exit_code == 0
    assert alive(tmp_path) == []
    assert not (run.folder / "processes").exists()


def test_a_stopped_run_takes_every_descendant_along(either_way, tmp_path):
    run = start(tmp_path, FAMILY + UNMARKED_CHILD + WAIT)
    runner_once_ready(run)
    assert alive(tmp_path) == ["child", "daemon", "job"]

    run.stop()

    assert run.wait().ending == "stopped"
    assert alive(tmp_path) == []


def test_so_does_a_deadline(portable, tmp_path):
    code = FAMILY + UNMARKED_CHILD + 'print(\'{"type": "result"}\'); time.sleep(120)'

    assert start(tmp_path, code, final_events=("result",), grace=0.01).wait().ending == "lingered"
    assert alive(tmp_path) == []


def test_with_no_supervisor_the_guard_ends_what_a_killed_runner_left(portable, tmp_path):
    run = start(tmp_path, FAMILY + UNMARKED_CHILD + WAIT)

    os.kill(runner_once_ready(run), signal.SIGKILL)

    until(lambda: not is_locked(run.folder / "lock"))
    assert alive(tmp_path) == []
    assert run.result().ending == "lost"


def test_a_run_is_not_called_lost_until_what_it_left_has_been_ended(either_way, tmp_path):
    marked_job = "descendant('marked', leaves_session=False, keeps_environment=True, is_orphan=True)\n"
    run = start(tmp_path, FAMILY + marked_job + WAIT)
    runner, program = runner_once_ready(run), record(run)["program"]

    for process in living_processes(with_environment=False):
        if process.parent == runner and process.pid != program and b"sandbox.runner" in process.words:
            os.kill(process.pid, signal.SIGKILL)  # The guard.
    os.kill(runner, signal.SIGKILL)
    until(lambda: not is_locked(run.folder / "lock"))
    assert alive(tmp_path) == ["daemon", "job", "marked"]

    assert Run(run.folder).result().ending == "lost"
    assert alive(tmp_path) == []


def test_a_stranger_with_a_reused_id_or_the_mark_in_its_arguments_is_left_alone(portable, tmp_path, stranger):
    run = start(tmp_path, f"import os, time; {WAIT}")
    runner_once_ready(run)
    mark = record(run)["mark"]
    searching, successor = stranger(f"AGENT_FLOW_RUN={mark}"), stranger()
    run.stop()
    run.wait()
    (run.folder / "result.json").unlink()
    pid = successor.pid
    stale = {"mark": mark, "program": pid, "sessions": [pid], "seen": {pid: "Mon Jan 5 09:30:00 2015"}}
    (run.folder / "processes").write_text(json.dumps(stale))

    assert run.result().ending == "lost"

    assert not (run.folder / "processes").exists()
    assert is_undisturbed(searching)
    assert is_undisturbed(successor)


def test_a_copy_of_a_live_runs_folder_has_no_claim_on_its_processes(portable, tmp_path):
    run = start(tmp_path, FAMILY + WAIT)
    runner_once_ready(run)
    shutil.copytree(run.folder, tmp_path / "copy", ignore=shutil.ignore_patterns("stop", "wakeups"))

    assert Run(tmp_path / "copy").result().ending == "lost"

    assert alive(tmp_path) == ["daemon", "job"]
    run.stop()
    assert run.wait().ending == "stopped"
