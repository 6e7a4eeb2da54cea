"""The everyday commands, carried out by a running daemon."""

import itertools
import json
import os
import pty
import signal
import socket
import stat
import subprocess
import sys
import threading
from contextlib import ExitStack, suppress
from pathlib import Path
from unittest import mock

import pytest
from structlog.testing import capture_logs

from orchestrator.bootstrap import open_project
from orchestrator.cli import app, main
from orchestrator.cli.daemon_socket import client, protocol, served_command
from orchestrator.unix_sockets import short_address
from tests.support.marks import linux_only
from tests.support.world import until


@pytest.fixture
def served(backlog):
    """Task 1 waits for approval, and a daemon runs."""
    backlog.daemon = backlog.start_daemon()
    until(lambda: (backlog.state / protocol.socket_name()).exists())
    backlog.do("add", "Add a file\twith é and \x1b[31m in its title")
    backlog.until_waits("approval")
    return backlog


def by_daemon(world, *args):
    with (
        mock.patch.object(app, "run", side_effect=AssertionError("the daemon declined")),
        mock.patch.object(client, "_GREETING_SECONDS", 60),
    ):
        return world.flow(*args)


def by_itself(world, *args):
    with mock.patch.object(main, "ask_daemon", return_value=None):
        return world.flow(*args)


def was_declined(world, *args):
    with mock.patch.object(app, "run", return_value=77):
        return world.flow(*args).code == 77


def test_output_and_exit_codes_are_those_of_a_command_that_runs_by_itself(served, monkeypatch):
    served.git("worktree", "add", "-q", "../linked")
    (served.repo / "deep/er").mkdir(parents=True)
    for folder in (served.repo, served.repo / "deep/er", served.folder / "linked"):
        monkeypatch.chdir(folder)
        for line in ("status", "status --json", "show 1", "show 1 --json"):
            assert by_daemon(served, *line.split()) == by_itself(served, *line.split()), line
    for line in ("show 9", "show 9 --json", "show x", "status --help", "status -h", "add", "approve 1 --head 0000000"):
        assert served.flow(*line.split()) == by_itself(served, *line.split()), line
    monkeypatch.setenv("FORCE_COLOR", "1")
    assert "\x1b[1m" in by_daemon(served, "status").out
    assert by_daemon(served, "status") == by_itself(served, "status")


def test_completions_are_typers_own(served, monkeypatch):
    shells = [("bash", ""), ("zsh", ""), ("fish", "get-args"), ("fish", "is-args")]
    lines = ["agent-flow ", "agent-flow ap", "agent-flow approve ", "agent-flow add --", "agent-flow resolve "]
    for (shell, action), line in itertools.product(shells, lines):
        monkeypatch.setenv("_AGENT_FLOW_COMPLETE", f"complete_{shell}")
        monkeypatch.setenv("_TYPER_COMPLETE_FISH_ACTION", action)
        monkeypatch.setenv("_TYPER_COMPLETE_ARGS", line)
        monkeypatch.setenv("COMP_WORDS", line)
        monkeypatch.setenv("COMP_CWORD", str(line.count(" ")))
        assert by_daemon(served) == by_itself(served), (shell, line)


def test_a_task_is_added_from_the_clients_folder_and_approved_once_with_its_progress_shown(served, monkeypatch):
    served.write({"notes/task.md": "From a file\n"})
    monkeypatch.chdir(served.repo / "notes")
    assert by_daemon(served, "add", "--file", "task.md", "--after", "1", "--json").json["title"] == "From a file"

    done = served.flow("approve", "1")

    assert done.code == 0, done.err
    assert "round 1 merge" in done.out
    assert served.do("show", 1)["status"] == "done"
    assert json.dumps(served.do("audit", "log", 1)).count('"Approved"') == 1


def test_what_would_differ_in_the_daemon_is_left_to_the_client(served, monkeypatch):
    for line in ("add --file -", "add --file /dev/stdout", "add --issue 1", "status --watch", "approve 1 2"):
        assert was_declined(served, *line.split()), line
    assert was_declined(served, "status", "--remote", "")
    for name in ("GIT_COMMITTER_NAME", "TZ", "XDG_CONFIG_HOME"):
        with monkeypatch.context() as changed:
            changed.setenv(name, "/other")
            assert was_declined(served, "status"), name
    served.write({"agent-flow.toml": "broken ="})
    assert served.flow("status") == by_itself(served, "status")
    assert len(served.do("status")["tasks"]) == 1


def test_a_secret_that_only_the_client_has_is_masked(served, monkeypatch):
    monkeypatch.setenv("MY_API_TOKEN", "made/up/and/only/here")
    served.write({"crash.log": "GET /?token=made%2Fup%2Fand%2Fonly%2Fhere\n", "plain.log": "nothing\n"})
    served.do("pause")

    served.do("add", "It prints made/up/and/only/here")
    served.do("add", "It crashes", "--attach", "crash.log")

    store = open_project(served.repo).store
    stored = b"".join(store.artifact(task, name) for task in (2, 3) for name in store.artifact_names(task))
    assert b"GET /?token=" in stored
    assert b"only" not in stored
    assert by_daemon(served, "add", "It is slow", "--attach", "plain.log").code == 0


def test_a_fault_after_a_write_is_reported_and_its_traceback_logged(world):
    request = protocol.Request(["add", "Once", "--json"], str(world.repo), dict(os.environ), False, False)

    with mock.patch("orchestrator.actions.queue.issue_document", side_effect=KeyError), capture_logs() as logged:
        answer = served_command.carry_out(open_project(world.repo), request)

    assert answer.exit_code == 1
    assert json.loads(answer.stdout)["error"]["code"] == "crash"
    assert "in _create" in logged[-1]["traceback"]


def test_a_daemon_with_no_thread_free_greets_nobody_and_survives_nonsense(served):
    with ExitStack() as stack, short_address(served.state, protocol.socket_name()) as address:
        others = [stack.enter_context(socket.socket(socket.AF_UNIX)) for _ in range(4)]
        for other in others:
            other.connect(address)
            assert other.recv(99) == protocol.GREETING
        assert was_declined(served, "status")
        for other, line in zip(others, (b"[]", b"7", b"\xff", b"[1,2,3,4,5,6]"), strict=True):
            with suppress(ConnectionError):  # It waits only so long for a request.
                other.sendall(line + b"\n")
                assert other.recv(99) == b""
    assert by_daemon(served, "status").code == 0


@linux_only
def test_the_client_loads_none_of_the_program_and_colours_a_terminal(served):
    ours, theirs = pty.openpty()
    command = [sys.executable, "-X", "importtime", "-m", "orchestrator", "status"]
    done = subprocess.run(command, stdout=theirs, stderr=subprocess.PIPE, text=True, check=True)
    shown = os.read(ours, 65536)
    os.close(ours), os.close(theirs)

    assert b"\x1b[1mID" in shown
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "orchestrator.cli.daemon_socket.client" in loaded
    assert not loaded & {"typer", "pydantic", "sqlalchemy", "structlog", "subprocess"}

    with Path("/dev/full").open("w") as full:
        done = subprocess.run([sys.executable, *command[3:]], stdout=full, stderr=subprocess.PIPE, check=False)
    assert done.returncode == 2
    assert done.stderr == b"error: [Errno 28] No space left on device\n"


def test_only_its_user_can_open_it_and_no_other_version_or_stopped_daemon_is_asked(served):
    assert stat.S_IMODE((served.state / protocol.socket_name()).stat().st_mode) == 0o600
    files = [("cli.py", 1, 1)]
    with mock.patch.object(protocol, "_source_files", return_value=files):
        assert was_declined(served, "status")

    served.daemon.send_signal(signal.SIGSTOP)
    assert served.do("add", "While it is stopped")["id"] == 2
    served.daemon.send_signal(signal.SIGCONT)
    assert len(by_daemon(served, "status", "--json").json["tasks"]) == 2

    served.daemon.kill(), served.daemon.wait()
    assert served.do("status")["daemon"] is None


def test_an_add_that_gets_no_answer_is_not_repeated(backlog):
    backlog.do("status")
    with socket.socket(socket.AF_UNIX) as listener, short_address(backlog.state, protocol.socket_name()) as address:
        listener.bind(address)
        listener.listen()

        def die_after_each_request():
            for _ in range(2):
                with listener.accept()[0] as connection, connection.makefile("rb") as lines:
                    connection.sendall(protocol.GREETING)
                    lines.readline()

        thread = threading.Thread(target=die_after_each_request, daemon=True)
        thread.start()
        with mock.patch.object(client, "_GREETING_SECONDS", 60):
            assert backlog.do("add", "Once", code=2)["error"]["code"] == "no_answer"
            assert backlog.do("status")["tasks"] == []
        thread.join()
