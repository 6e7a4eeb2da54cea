"""Input past each limit in docs/commands.md is refused by name, and what is large is not read whole."""

import os
import socket
import sys
import threading
import tracemalloc
from contextlib import contextmanager, suppress
from http.client import HTTPConnection
from types import SimpleNamespace

import pytest

from orchestrator.bootstrap import open_project
from orchestrator.config.forge import ForgeConfig
from orchestrator.domain.errors import ForgeRefused
from orchestrator.domain.task_text import read_task
from orchestrator.forges.client import ForgeClient
from orchestrator.harnesses.command import CommandHarness
from orchestrator.supervisor import drop_folder
from orchestrator.supervisor.webhooks import receiving
from tests.forges.gitea_server import free_port
from tests.support.world import blocker, rejecting

MIB = 2**20
HUGE = 256 * MIB


def huge(path):
    """It takes no room on the disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch()
    os.truncate(path, HUGE)
    return path


@contextmanager
def holding_little():
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < HUGE / 4
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("name", "command", "limit"),
    [
        ("task.md", "add --file task.md", "256 KiB"),
        ("task.md", "edit 1 --file task.md", "256 KiB"),
        ("agent-flow.toml", "add More", "1 MiB"),
        ("../home/.config/agent-flow/config.toml", "add More", "1 MiB"),
        (".agent-flow-roles/reviewer.extra.md", "add More", "128 KiB"),
        ("case.toml", "eval case.toml --list", "1 MiB"),
        ("reply.json", "validate reviewer reply.json", "16 MiB"),
    ],
)
def test_a_huge_file_is_refused_unread(machine, name, command, limit):
    machine.do("add", "A task")
    huge(machine.repo / name)

    with holding_little():
        error = machine.do(*command.split(), code=2)["error"]

    assert f"{name.rpartition('/')[2]} is too large: the limit is {limit}." in error["message"]


def test_a_huge_task_on_stdin_is_refused_unread(machine):
    with huge(machine.folder / "task.md").open("rb") as file:
        machine.monkeypatch.setattr(sys, "stdin", SimpleNamespace(buffer=file))

        assert "256 KiB" in machine.do("add", "--file", "-", code=2)["error"]["message"]
        assert file.tell() < MIB


def test_a_huge_task_from_the_editor_or_the_inbox_is_refused_unread(machine):
    machine.do("add", "A task")
    machine.monkeypatch.setenv("EDITOR", f"truncate -s {HUGE}")
    machine.monkeypatch.setattr("tempfile.tempdir", str(machine.folder))
    machine.monkeypatch.setattr(drop_folder, "SETTLE_SECONDS", 0)
    folder = huge(machine.repo / ".agent-flow/inbox/task.md").parent

    with holding_little():
        assert "256 KiB" in machine.do("edit", 1, code=2)["error"]["message"]
        drop_folder.scan(open_project(machine.repo))

    assert "256 KiB" in next(folder.glob("refused/*.why.txt")).read_text()


def test_a_suggestion_is_not_applied_to_a_huge_file(machine):
    machine.configure(sandbox='backend = "none"')
    machine.write({"greeting.txt": "hello\n"})
    machine.script(reviewer=[rejecting(blocker(replacement="Hello"))])
    machine.do("review", code=1)
    huge(machine.repo / "greeting.txt")

    with holding_little():
        (result,) = machine.do("apply-review", "--apply", "F1", "--yes", code=1)["results"]

    assert result["reason"] == "greeting.txt is too large: the limit is 50 MiB"


@pytest.mark.parametrize(
    ("arguments", "limit"),
    [
        (["add", "x" * (256 * 1024 + 1)], "256 KiB"),
        (["add", "Acceptance criteria\n" + "".join(f"- {n}\n" for n in range(201))], "200 criteria"),
        (["add", "Deliverables\n" + "".join(f"- `{n}.txt`\n" for n in range(201))], "200 deliverables"),
        (["add", "A task", *(f"--label={n}" for n in range(101))], "100 labels"),
        (["add", "A task", "--label", "x" * 101], "100 characters"),
        (["rework", 1, "-m", "x" * (32 * 1024 + 1)], "32 KiB"),
        (["review", "x" * (32 * 1024 + 1)], "32 KiB"),
        (["operator", "add", "x" * 101], "100 characters"),
    ],
    ids=["task", "criteria", "deliverables", "labels", "label", "message", "focus", "operator"],
)
def test_an_argument_just_past_its_limit_is_refused(machine, arguments, limit):
    assert limit in machine.do(*arguments, code=2)["error"]["message"]


@pytest.mark.parametrize("text", ["T" + "*" * 250_000 + "x", "Deliverables\n" * 10_000], ids=["stars", "headings"])
def test_a_task_that_is_long_and_repetitive_is_read_in_one_pass(text):
    """Work that grew with the square of these would take minutes."""
    spec = read_task(text)

    assert (len(spec.criteria), spec.deliverables) == (1, ())


def test_a_huge_reply_of_an_agent_is_refused_and_not_kept():
    reader, line = CommandHarness().reader(None), b"{" * MIB + b"\n"

    with holding_little():
        for _ in range(HUGE // MIB):
            reader.feed(line)

    assert "16 MiB" in reader.finish(0, "").reply.message


def test_a_huge_webhook_is_refused_before_its_body_is_sent(monkeypatch):
    monkeypatch.setenv("SECRET", "made-up")
    config = ForgeConfig(webhook_port=free_port(), webhook_secret_env="SECRET")

    with receiving(config, pytest.fail):
        connection = HTTPConnection("127.0.0.1", config.webhook_port)
        connection.request("POST", "/", headers={"Content-Length": str(25 * MIB + 1)})
        with connection.getresponse() as response:
            assert response.status == 413


def test_a_huge_answer_of_a_forge_is_broken_off():
    sent = []

    def flood():
        with listener.accept()[0] as connection, suppress(ConnectionError):
            connection.recv(MIB)
            connection.sendall(b"HTTP/1.0 200 OK\r\n\r\n")
            for _ in range(HUGE // MIB):
                connection.sendall(bytes(MIB))
                sent.append(MIB)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = threading.Thread(target=flood, daemon=True)
        server.start()
        with pytest.raises(ForgeRefused, match="the limit is 64 MiB"):
            ForgeClient(f"http://127.0.0.1:{listener.getsockname()[1]}", lambda: "made-up", {}).get("/issues")
        server.join()

    assert sum(sent) < HUGE / 2


SMALL_CHANGES = '[limits]\nchange_size = "10KiB"'


def test_a_task_whose_change_is_too_large_is_not_reviewed_and_keeps_its_work(world):
    world.configure(SMALL_CHANGES)
    files = {"a.txt": "kept\n", "dump.csv": "1,2,3\n" * 100_000}
    world.script(implementer=[{"write": files}, {"write": {}, "sh": "rm dump.csv"}])

    summary = world.escalation()["summary"]

    assert "10.0KiB (limits.change_size). The largest file found is dump.csv." in summary
    assert world.calls("reviewer") == []
    world.do("resolve", 1, "retry", "-m", "Leave the dump out.")
    assert world.do("resume", 1)["waiting_for"] == "approval"
    assert world.calls("reviewer")[0].context["files"] == ["a.txt"]


def test_a_change_that_was_too_large_goes_on_under_a_higher_limit(world):
    world.configure(SMALL_CHANGES)
    world.script(implementer=[{"write": {"dump.csv": "5000\n" * 5000}}, {"write": {}}])
    world.escalation()

    world.configure()
    world.do("resolve", 1, "retry")

    assert world.do("resume", 1)["waiting_for"] == "approval"
    assert "+5000\n" in world.calls("reviewer")[0].packet["diff.patch"]
    assert len(world.calls("implementer")) == 1


@pytest.mark.parametrize(("limit", "message"), [(SMALL_CHANGES, ()), ("", ("-m", "Leave the dump out."))])
def test_the_implementer_runs_again_if_its_change_is_still_too_large_or_there_is_a_message(world, limit, message):
    world.configure(SMALL_CHANGES)
    world.script(implementer=[{"write": {"dump.csv": "5000\n" * 5000}}, {"sh": "rm dump.csv"}])
    world.escalation()

    world.configure(limit)
    world.do("resolve", 1, "retry", *message)

    assert world.do("resume", 1)["waiting_for"] == "approval"
    assert world.calls("reviewer")[0].context["files"] == ["greeting.txt"]


def test_a_review_of_too_large_a_change_is_refused(world):
    world.configure(SMALL_CHANGES)
    world.write({"dump.csv": "1,2,3\n" * 5000})

    assert world.do("review", code=2)["error"]["code"] == "change_too_large"
    assert world.calls() == []


def test_each_reviewer_of_a_very_large_change_gets_only_its_own_part(world):
    world.script(implementer=[{"write": dict.fromkeys(("a.txt", "b.txt"), f"{0:0300}\n" * 2000)}])

    world.run()

    patches = [{name for name in call.packet if name.endswith(".patch")} for call in world.calls("reviewer")]
    assert patches == [{"part.patch"}, {"part.patch"}]
