"""The JSON API and the metrics, and the console's place in the daemon."""

import re
import signal
import socket
import time
from unittest import mock

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from orchestrator.actions.commands.table import COMMANDS
from orchestrator.bootstrap import open_project
from orchestrator.console import api
from tests.support.world import ROOT, rejecting, until


def test_a_script_takes_a_task_to_its_merge_under_its_own_name(served):
    served.script(reviewer=[rejecting(), {}])
    served.configure("[limits]\nrounds = 1")
    served.start()
    assert served.url in served.printed
    served.api.headers["Authorization"] = "Bearer " + served.do("operator", "add", "release bot")["token"]
    get, post = served.api.get, served.api.post

    assert post("/api/tasks", json={"text": "Improve the greeting"}).status_code == 201
    first = served.until_task(status="escalated")["head"]
    assert [task["need"] for task in get("/api/inbox").json()["tasks"]] == ["escalation"]
    assert post("/api/tasks/1/resolve", json={"option": "retry", "message": "Again", "head": first}).is_success
    task = served.until_task(waiting_for="approval")
    assert get("/api/tasks").json()["tasks"] == [task] == served.do("status")["tasks"]
    assert get("/api/tasks/1/diff").json() == served.do("diff", 1)
    assert "+hello, round 2" in get("/api/tasks/1/patch").text
    assert "issue.md" in get("/api/tasks/1/artifacts").json()["artifacts"]
    assert "Improve the greeting" in get("/api/tasks/1/artifacts/issue.md").text
    logs = get("/api/tasks/1/logs").json()
    assert "implementer" in {entry["who"] for entry in logs["entries"]}
    assert logs["entries"][0] not in get("/api/tasks/1/logs", params={"position": logs["position"]}).json()["entries"]

    anonymous = httpx.post(f"{served.url}/api/tasks/1/approve", json={"head": task["head"]}, trust_env=False)
    stale = post("/api/tasks/1/approve", json={"head": first})
    assert (anonymous.status_code, stale.status_code, stale.json()["error"]["code"]) == (401, 409, "stale_head")
    assert post("/api/tasks/1/approve", json={}).status_code == 400
    assert post("/api/tasks/1/approve", json={"head": task["head"]}).status_code == 200
    served.until_task(status="done")
    assert post("/api/tasks/1/cancel").json()["error"]["code"] == "not_applicable"

    actors = {event["kind"]: event["actor"] for event in get("/api/tasks/1/events").json()["events"]}
    assert {actors[kind] for kind in ("Created", "Resolved", "Approved")} == {"release bot"}
    assert served.do("audit", "verify")["ok"]
    families = text_string_to_metric_families(get("/metrics").text)
    readings = {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}
    assert readings["agent_flow_tasks", "done"] == readings["agent_flow_escalations_total", "max_rounds"] == 1
    assert readings["agent_flow_inbox",] == 0
    assert readings["agent_flow_waited_seconds_total", "approval"] > 0


def test_a_taken_port_does_not_stop_the_daemon_and_an_open_page_does_not_keep_it(served):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        served.start(port)
    assert not served.url.endswith(f":{port}")
    assert "console.port is not free" in served.log
    assert served.url in served.flow("status").out
    opened = served.folder / "opened"
    served.monkeypatch.setenv("BROWSER", f"sh -c 'echo $0 > {opened}' %s")
    assert f"{served.url}/sign-in#" in served.flow("console").out
    link = until(lambda: opened.exists() and opened.read_text().strip())
    assert served.api.post("/sign-in", json={"token": link.partition("#")[2]}).json()["operator"].startswith("Operator")

    with served.api.stream("GET", "/live") as stream:
        pulses = (line for line in stream.iter_lines() if line.startswith("data:"))
        before = next(pulses)
        served.do("pause")
        assert any(pulse != before for pulse in pulses)
        served.daemon.send_signal(signal.SIGTERM)
        list(pulses)
    assert served.daemon.wait(60) == 0


def test_console_says_when_there_is_no_daemon(machine, monkeypatch):
    monkeypatch.setattr("orchestrator.actions.console_links._WAIT_SECONDS", 0)

    assert machine.do("console", code=2)["error"]["code"] == "no_daemon"


def test_tasks_are_paged_and_scheduled_and_harnesses_paused(client):
    for number in range(3):
        client.post("/api/tasks", json={"text": f"Task {number}", "priority": number})

    first = client.get("/api/tasks?limit=2").json()
    rest = client.get(f"/api/tasks?limit=2&after={first['next']}").json()
    assert ([task["priority"] for task in first["tasks"] + rest["tasks"]], rest["next"]) == ([0, 1, 2], None)
    assert client.post("/api/tasks/3/schedule", json={"after": [1]}).json()["waiting_for"] == "dependency"
    assert client.post("/api/tasks/2/cancel").is_success
    assert [task["id"] for task in client.get("/api/tasks?status=cancelled").json()["tasks"]] == [2]
    assert client.post("/api/pause", json={"harness": "scripted"}).json()["pauses"][0]["reason"] == "by Robin"
    status = client.get("/api/status").json()
    assert (status["you"], status["counts"], len(status["pauses"])) == ("Robin", {"queued": 2, "cancelled": 1}, 1)
    assert client.post("/api/unpause").json()["pauses"] == []


def test_bad_requests_name_their_cause_and_change_nothing(client):
    client.post("/api/tasks", json={"text": "A task"})
    before = client.get("/api/tasks").json()

    for path, body, status, words in [
        ("/api/tasks", b"{", 400, "JSON"),
        ("/api/tasks", b"[]", 400, "object"),
        ("/api/tasks", b"\xff\xfe\x00", 400, "cannot be read"),
        ("/api/tasks", b'{"text": " "}', 400, "no text"),
        ("/api/tasks", b'{"txet": "A task"}', 400, "txet"),
        ("/api/tasks", b'{"text": "A task", "after": [9]}', 404, "no task 9"),
        ("/api/tasks", b'{"text": "%b"}' % (b"x" * 300_000), 413, "256 KiB"),
        ("/api/tasks/1/approve", b'{"head": "main"}', 400, "hex digits"),
        ("/api/tasks/1/approve", b'{"head": "abcdef"}', 409, "What applies now"),
        ("/api/tasks/1/rework", b'{"message": ""}', 400, "empty"),
        ("/api/tasks/1/resolve", b'{"option": "maybe"}', 400, "retry, accept, fix, cancel"),
        ("/api/tasks/1/resolve", b'{"option": "cancel", "head": "abcdef"}', 409, "no longer at"),
        ("/api/tasks/2/cancel", b"", 404, "no task 2"),
        ("/api/tasks/one/cancel", b"", 404, "a number"),
        ("/api/inbox", b"", 405, "no POST"),
        ("/api/pause", b'{"harness": "other"}', 400, "no harness"),
    ]:
        response = client.post(path, content=body)
        assert (response.status_code, words in response.json()["error"]["message"]) == (status, True), response.text
    for path in ("/api/tasks?status=open", "/api/stats?days=0", "/figures?days=x", "/lines?old=--all", "/?page=0"):
        assert client.get(path).status_code == 400, path
    assert client.get("/api/tasks").json() == before


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_body_may_come_as_powershell_saves_it(client, encoding):
    body = '{"text": "Grüße\\r\\n\\r\\nMore"}\r\n'.encode(encoding)

    assert client.post("/api/tasks", content=body).json()["title"] == "Grüße"


def test_the_manual_lists_every_route():
    manual = (ROOT / "docs/console.md").read_text()
    for route in api.ROUTES:
        path = re.sub(r"\{(\w+).*?\}", lambda parameter: parameter[1].upper(), route.path)
        assert f"`{'POST' if 'POST' in route.methods else 'GET'} {path}`" in manual


def test_a_route_takes_its_task_from_the_path_alone(client):
    for title in ("First", "Second"):
        client.post("/api/tasks", json={"text": title})

    assert client.post("/api/tasks/1/cancel", json={"task_id": 2}).status_code == 400
    assert client.get("/api/tasks/1/logs?task_id=2").status_code == 400
    assert client.get("/api/tasks/1?task_id=2&cache=1").json()["title"] == "First"
    assert client.get("/api/status").json()["counts"] == {"queued": 2}


def test_every_command_that_reads_gives_a_remote_client_its_whole_result_and_records_nothing(world, client):
    world.script(implementer=[{"write": {}, "sh": r"printf 'caf\351\n' > greeting.txt"}])
    world.run()
    project = open_project(world.repo).acting_as("Robin")
    events = project.store.events()
    required = {"task_id": 1, "name": "diff.patch"}

    for name, command in COMMANDS.items():
        if not command.entry.writes:
            arguments = {key: value for key, value in required.items() if key in command.model_fields}
            with mock.patch("orchestrator.clock.now", return_value=time.time()):
                encoded = client.post(f"/api/commands/{name}", json=arguments).raise_for_status().json()["result"]
                assert command.decode_result(encoded) == command(**arguments).run(project), name

    assert b"+caf\xe9" in client.get("/api/tasks/1/patch").content
    assert project.store.events() == events
    assert client.post("/api/commands/unknown").status_code == 404


def test_an_answer_to_an_older_question_and_an_unknown_field_are_refused(world, client):
    world.script(implementer=[{"write": {}}])
    asked = world.run(code=3)["epoch"]
    world.do("resolve", 1, "retry")
    world.do("resume", 1, code=3)

    assert client.post("/api/tasks/1/resolve", json={"option": "cancel", "epoch": asked}).status_code == 409
    assert client.post("/api/tasks/1/cancel", json={"head": "deadbeef"}).status_code == 400
