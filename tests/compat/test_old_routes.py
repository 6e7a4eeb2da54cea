"""Today's daemon answers every HTTP route of the release as the release did, and serves its `--remote` client."""

import re
import shlex
from contextlib import closing, contextmanager

import httpx
import pytest

from tests.compat.comparing import CLOCK_KEYS, assert_compatible, mask_new_commits, without_veto_promise
from tests.compat.versions import the_release, todays
from tests.support.marks import linux_only
from tests.support.world import until

pytestmark = linux_only  # The last release needs it.

VARYING = CLOCK_KEYS | {"pid", "console", "since"}
"""What differs between two daemons on the same store."""
VARYING_AFTER_CHANGES = VARYING | {"at", "hash"}

GETS = [
    *("/api/status", "/api/inbox", "/api/inbox?skip=1&limit=2", "/api/stats", "/api/stats?days=2", "/api/events"),
    *("/api/audit", "/api/rules", "/api/tasks", "/api/tasks?status=escalated", "/api/tasks?after=2&limit=3"),
    *("/api/tasks/99", "/api/tasks?limit=0", "/api/tasks/{approval}/patch?head=abcdef12", "/api/nothing"),
    *("/api/tasks/{approval}/artifacts/diff.patch", "/api/tasks/{approval}/artifacts/nothing"),
    *("/api/state", "/api/inbox/state", "/healthz", "/metrics", "/live", "/static/icon.svg"),
    *("/", "/tasks", "/figures", "/sign-in", "/lines?old={base}&new={head}&file=0&block=0"),
]
TASK_GETS = ["/api/tasks/{}" + end for end in ("", "/state", "/diff", "/patch", "/logs", "/events", "/artifacts")]
TASK_GETS += ["/tasks/{}"]
POSTS = [
    ("/api/tasks", {"text": "A new task", "labels": ["small"], "priority": 3, "after": [1]}),
    ("/api/tasks", {"txet": "A misspelt field"}),
    ("/api/tasks/{dependency}/schedule", {"priority": 5, "after": []}),
    ("/api/tasks/{queued}/edit", {"text": "Another text", "manual": ["C1"]}),
    ("/api/tasks/{veto}/hold", {}),
    ("/api/tasks/{veto}/rework", {"message": "Once more"}),
    ("/api/tasks/{budget}/cancel", {}),
    ("/api/tasks/{question}/resolve", {"option": "retry", "epoch": 99}),
    ("/api/tasks/{question}/resolve", {"option": "retry", "message": "A warm one"}),
    ("/api/tasks/{escalated}/dismiss", {"finding": "F1", "message": "It is fine", "always": True}),
    ("/api/rules/remove", {"rule": "R1"}),
    ("/api/pause", {"harness": "scripted"}),
    ("/api/unpause", {"harness": "scripted"}),
    ("/tasks/{approval}/seen", {"head": "{head}"}),
    ("/api/tasks/{approval}/approve", {"head": "abcdef12"}),
    ("/api/tasks/{approval}/approve", {"head": "{head}"}),
    ("/sign-in", {"token": "{token}"}),
    ("/sign-out", {}),
]
REMOTE_READING = [
    *("status", "inbox", "stats --days 2", "audit log", "audit log {approval}", "audit verify", "rules list"),
    *("show {approval}", "show {escalated}", "show {taken}", "show {veto}", "diff {approval}", "logs {approval}"),
    "show 99",
]
REMOTE_CHANGING = [
    "add 'A new task' --priority 3",
    "schedule {dependency} --priority 5",
    "edit {queued} 'Another text' --manual C1",
    "hold {veto}",
    "rework {veto} -m 'Once more'",
    "cancel {cancelled}",
    "resolve {question} retry -m 'A warm one'",
    "dismiss {escalated} F1 --always -m 'It is fine'",
    "rules remove R1",
    "pause scripted",
    "unpause scripted",
    "approve {approval}",
    "cancel {dismissed}",
]


@contextmanager
def serving(world, version, token):
    """Starts a daemon, and gives an HTTP client for it. The store is paused, so no agent runs."""
    version.start_daemon(world)
    url = until(lambda: (version.do("status")["daemon"] or {}).get("console"), pause=0.1)
    with httpx.Client(
        base_url=url, headers={"Authorization": f"Bearer {token}"}, trust_env=False, timeout=60
    ) as client:
        yield client
    assert "Traceback" not in (world.folder / "daemon.log").read_text()


def without_pause(document):
    """The daemon marks a changed task as paused a moment after the change, so a reply may or may not show that."""
    if "the daemon is paused" in (document.get("delay") or ""):
        return document | {"delay": None, "waiting_for": None}
    return document


def without_veto_delay(value, number):
    """Today's daemon records why this task will not merge by itself. That is one more event, and so a new hash."""
    key = f"task-{number}"
    if isinstance(value, list):
        delay = {"subject": key, "kind": "Delayed"}.items()
        kept = (item for item in value if not (isinstance(item, dict) and delay <= item.items()))
        return [without_veto_delay(item, number) for item in kept]
    if not isinstance(value, dict):
        return value
    corrected = ("events",) if "heads" in value else (key,)
    return {name: without_veto_delay(item, number) for name, item in value.items() if name not in corrected}


def answer(client, method, path, body=None):
    """Pages and styles may be redesigned, so only their status and type are kept."""
    with client.stream(method, path, json=body) as response:
        kind = response.headers["content-type"].partition(";")[0]
        result = {"status": response.status_code, "type": kind}
        if kind in ("application/json", "text/plain"):
            response.read()
            result["body"] = response.json() if kind == "application/json" else response.text
    if method == "POST" and "body" in result:
        result["body"] = without_pause(result["body"])
    if path == "/metrics":
        samples = (line.rpartition(" ") for line in result["body"].splitlines() if not line.startswith("#"))
        result["body"] = {name: "a time" if "seconds" in name else value for name, _, value in samples}
    return result


@pytest.fixture(scope="module")
def recordings(saved):
    """What the release's daemon answered, and what today's did, on the same store."""

    def ask(world, version):
        with serving(world, version, saved.token) as client:
            task = client.get(f"/api/tasks/{saved.ids['approval']}").json()
            words = saved.ids | {"base": task["base"], "head": task["head"], "token": saved.token}
            paths = [path.format(**words) for path in GETS]
            paths += [path.format(number) for number in saved.ids.values() for path in TASK_GETS]
            gets, posts = {path: answer(client, "GET", path) for path in paths}, {}
            for path, fields in POSTS:
                body = {
                    key: value.format(**words) if isinstance(value, str) else value for key, value in fields.items()
                }
                posts[f"{path.format(**words)} {fields}"] = answer(client, "POST", path.format(**words), body)
        return {"GET": without_veto_delay(without_veto_promise(gets), saved.ids["veto"]), "POST": posts}

    return saved.record(ask, the_release()), saved.record(ask, todays())


def test_every_route_of_the_release_answers_as_it_did(recordings, old):
    before, after = recordings

    for method, pattern in old.describe("routes"):
        succeeded = [re.split("[? ]", request)[0] for request, got in before[method].items() if got["status"] < 300]
        assert any(re.match(pattern, path) for path in succeeded), f"nothing here asks for {method} {pattern}"
    assert_compatible(before["GET"], after["GET"], VARYING)
    assert_compatible(before["POST"], after["POST"], VARYING_AFTER_CHANGES)


def test_the_releases_remote_client_works_against_todays_daemon(saved):
    def operate(world, version):
        with serving(world, version, saved.token) as client, closing(the_release()) as old_client:
            world.monkeypatch.setenv("AGENT_FLOW_REMOTE_TOKEN", saved.token)
            world.monkeypatch.chdir(world.home)
            results = {}
            for command in (*REMOTE_READING, *REMOTE_CHANGING):
                words = shlex.split(command.format(**saved.ids))
                done = old_client.flow("--remote", client.base_url, *words, "--json")
                document = without_pause(done.json) if command in REMOTE_CHANGING else done.json
                results[command] = {"exit": done.code, "json": mask_new_commits(document, saved.commits)}
        return without_veto_delay(without_veto_promise(results), saved.ids["veto"])

    before = saved.record(operate, the_release())

    assert before["approve {approval}"]["json"]["status"] == "done"
    assert [command for command, result in before.items() if result["exit"]] == ["show 99", "cancel {cancelled}"]
    assert_compatible(before, saved.record(operate, todays()), VARYING_AFTER_CHANGES)
