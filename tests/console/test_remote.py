"""`--remote`: the operator's commands, from a folder that is no repository."""

import io

import httpx
import pytest

from orchestrator.console.listener import listen
from tests.support.world import blocker, rejecting

TOKEN = "AGENT_FLOW_REMOTE_TOKEN"
READS = ("status", "inbox", "show 1", "diff 1", "stats --days 2", "audit log", "audit log 1", "audit verify")


def leave_repository_with(world, token):
    world.monkeypatch.setenv(TOKEN, token)
    world.monkeypatch.chdir(world.home)


def test_a_colleague_takes_a_task_to_its_merge_from_another_machine(served):
    served.script(reviewer=[rejecting(blocker(), blocker("It is rude.")), {}])
    served.configure("[limits]\nrounds = 1")
    served.start()
    leave_repository_with(served, served.do("operator", "add", "Robin")["token"])
    there = ("--remote", served.url)

    assert served.do(*there, "add", "Improve the greeting", "--priority", 2)["priority"] == 2
    assert "implementer" in served.flow(*there, "logs", 1, "-f").out
    assert "max_rounds" in served.flow(*there, "status").out
    assert served.do("dismiss", 1, "F1", "--always", "-m", "It is fine", *there)["rule"]["by"] == "Robin"
    assert "It is fine" in served.flow(*there, "rules").out
    assert served.do(*there, "rules", "remove", "R1")["removed"]["id"] == "R1"
    assert served.do(*there, "approve", 1, code=1)["error"]["code"] == "not_applicable"
    assert served.do(*there, "show", 7, code=2)["error"]["code"] == "no_such_task"
    assert served.do(*there, "resolve", 1, "accept")["waiting_for"] == "approval"
    assert served.flow(*there, "diff", 1).out.endswith("+hello, round 1\n")
    assert served.do(*there, "approve", 1, "--head", "abcdef12", code=1)["error"]["code"] == "stale_head"
    assert "Merged into main" in served.flow(*there, "approve", 1).out
    assert (served.repo / "greeting.txt").read_text() == "hello, round 1\n"
    actors = {event["kind"]: event["actor"] for event in served.do(*there, "audit", "log", 1)["events"]}
    assert {actors[kind] for kind in ("Dismissed", "Resolved", "Approved")} == {"Robin"}


def test_a_base_and_a_message_are_sent_and_no_argument_that_is_not_used(served):
    served.git("branch", "release")
    served.start()
    served.monkeypatch.setenv(TOKEN, served.do("operator", "add", "Robin")["token"])
    there, sent, post = ("--remote", served.url), [], httpx.post
    served.monkeypatch.setattr(httpx, "post", lambda url, **more: sent.append(more["json"]) or post(url, **more))

    served.do(*there, "add", "Improve the greeting", "--base", "release")
    served.flow(*there, "logs", 1, "-f")
    served.do(*there, "approve", 1, "-m", "Greet Zoë")

    assert sent[0] == {"text": "Improve the greeting", "base": "release"}
    assert served.git("log", "-1", "--format=%s", "release") == "Greet Zoë"


def test_what_is_printed_with_remote_is_what_is_printed_locally(world, client):
    world.run()
    url = str(client.base_url)

    def outputs(*there):
        documents = [world.do(*there, *command.split()) for command in READS]
        documents[4].pop("waiting_seconds")
        return documents, world.do(*there, "logs", 1)["entries"], world.flow(*there, "status").out

    local = outputs()
    leave_repository_with(world, client.headers["Authorization"].split()[1] + "\r\n")

    assert outputs("--remote", f"{url}/") == local
    assert world.do("--remote", url, "pause")["pauses"][0]["reason"] == "by Robin"
    assert world.flow("--remote", url, "unpause").out == "Unpaused the daemon.\n"
    world.monkeypatch.setattr("sys.stdin", io.StringIO("v\nn\n"))
    assert "+hello, round 1" in world.flow("inbox", "--remote", url).out
    assert world.do("--remote", url, "rework", 1, "-m", "Änders")["round"] == 2
    assert world.do("--remote", url, "edit", 1, "Greet twice", "--manual", "C1")["title"] == "Greet twice"
    assert world.do("--remote", url, "schedule", 1, "--priority", 5)["priority"] == 5


@pytest.mark.parametrize(
    "command", ["serve", "init", "resume 1", "take 1", "add --issue 3", "operator list", "status --watch"]
)
def test_a_command_that_needs_the_daemons_machine_says_so_and_does_nothing_here(machine, command):
    done = machine.flow("--remote", "http://127.0.0.1:1", *command.split())

    assert (done.code, "not available with --remote" in done.err) == (2, True)
    assert not (machine.repo / ".git/agent-flow").exists()


def test_odd_input_gets_an_error_and_no_traceback_here_or_there(machine, client):
    machine.monkeypatch.setenv(TOKEN, client.headers["Authorization"].split()[1])
    there = ("--remote", str(client.base_url))

    for place in ((), there):
        for number in (0, 10**30):
            assert machine.do(*place, "show", number, code=2)["error"]["code"] == "no_such_task"
            assert machine.do(*place, "audit", "log", number, code=2)["error"]["code"] == "no_such_task"
    assert machine.do("rework", 1, "-m", "caf\udce9", code=2)["error"]["code"] == "no_such_task"
    assert "not valid Unicode" in machine.do(*there, "rework", 1, "-m", "caf\udce9", code=2)["error"]["message"]


def test_a_wrong_address_or_token_is_named(machine, client, site):
    def error(url):
        return machine.do("status", "--remote", url, code=2)["error"]

    assert TOKEN in error(client.base_url)["message"]
    leave_repository_with(machine, "af_wrong")
    assert error(client.base_url)["code"] == "unauthorized"
    assert {error(url)["code"] for url in ("", "localhost:8765", "http://[", "http://localhost:99999")} == {"usage"}
    assert "read your token" in error("http://flow.invalid")["message"]
    assert error(site().url)["code"] == "bad_remote"
    with listen(0) as listener:
        closed = f"http://127.0.0.1:{listener.getsockname()[1]}"
    assert error(closed)["code"] == "unreachable"


def test_the_testers_tests_are_read_and_added_from_elsewhere(world, client):
    world.commit({"tests/old.sh": "true\n"})
    world.configure("[evidence]\nbudget = 0\n[tester]", gate="for test in tests/*.sh; do sh $test || exit 1; done")
    world.script(tester=[{"write": {"tests/new.sh": "grep hello greeting.txt\n"}}])
    world.run()
    leave_repository_with(world, client.headers["Authorization"].split()[1])
    there = ("--remote", client.base_url)

    assert 'data-post="../api/tasks/1/add-tests"' in client.get("/tasks/1").text
    assert client.get("/api/tasks/1/tests").json()["output"] == "hello, round 1\n"
    assert "+grep hello greeting.txt" in world.flow(*there, "tests", 1).out
    assert world.do(*there, "add-tests", 1)["round"] == 2
    assert client.post("/api/tasks/1/add-tests", json={}).json()["error"]["code"] == "not_applicable"
