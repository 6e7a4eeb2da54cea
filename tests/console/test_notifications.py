"""Notifications, sent by the real sender to servers on loopback."""

import hashlib
import hmac
import json
from types import SimpleNamespace

import pytest

from orchestrator.notify import outbox_worker
from tests.forges.serving import serving

SECRET = "a-made-up-webhook-secret"
QUESTION = {"reply": {"status": "needs_human", "question": "Formal or casual?"}}


@pytest.fixture
def hook(monkeypatch, world):
    """It gives the statuses in `refusals` first."""
    hook = SimpleNamespace(requests=[], refusals=[])
    hook.bodies = lambda: [json.loads(request.body) for request in hook.requests]

    def answer(request):
        hook.requests.append(request)
        return hook.refusals.pop(0) if hook.refusals else 200, {}, b""

    monkeypatch.setenv("AGENT_FLOW_WEBHOOK_SECRET", SECRET)
    with serving(answer) as hook.url:
        hook.config = f'console.public_url = "https://flow.example/"\nnotify.webhook = "{hook.url}/in"\n'
        yield hook


def serve(world):
    return world.do("serve", "--until-idle")


def test_a_question_is_sent_signed_with_a_link_and_a_failure_is_visible_until_a_retry_works(world, hook):
    world.configure(hook.config)
    world.script(implementer=[QUESTION])
    world.do("add", "Improve the greeting")
    hook.refusals.append(503)

    assert serve(world)["undelivered"] == [{"target": "webhook", "undelivered": 1, "error": "It answered 503."}]
    assert "1 notification to webhook: It answered 503." in world.flow("status").out
    assert serve(world)["undelivered"] == []
    serve(world)

    refused, taken = hook.bodies()
    assert refused["id"] == taken["id"]
    assert (taken["event"], taken["url"]) == ("escalation", "https://flow.example/tasks/1")
    assert (taken["task"], "Formal or casual?" in taken["text"]) == (world.do("show", 1), True)
    signature = hmac.new(SECRET.encode(), hook.requests[1].body, hashlib.sha256).hexdigest()
    assert hook.requests[1].headers["X-Agent-Flow-Signature"] == f"sha256={signature}"


def test_one_daemon_retries_by_itself_and_gives_up_visibly(world, hook, monkeypatch):
    monkeypatch.setattr(outbox_worker, "RETRY_SECONDS", (0,))
    world.configure(hook.config + 'notify.digest = "00:00"')
    hook.refusals += [500, 500, 500]

    assert serve(world)["undelivered"][0]["error"] == "It answered 500."
    assert serve(world)["undelivered"]
    assert len(hook.requests) == 2


def test_a_pause_and_the_digest_are_sent_once_and_a_question_that_was_answered_is_not_sent(world, hook):
    world.script(implementer=[QUESTION, {"raw": "You've hit your usage limit. Try again at 2099-01-02T03:04Z."}])
    world.configure(hook.config + "notify.digest = 00:00:00")
    world.run(code=3)
    world.do("cancel", 1)
    for _ in range(2):
        world.do("add", "Improve the greeting")

    serve(world)
    serve(world)

    sent = {body["event"]: body for body in hook.bodies()}
    assert (len(hook.requests), set(sent)) == (2, {"paused", "digest"})
    assert sent["paused"]["title"] == "repo: scripted is paused"
    assert "Now: 0 for you" in sent["digest"]["text"]


def test_apprise_gets_the_link_and_nobody_is_mentioned(world, hook, monkeypatch):
    monkeypatch.setenv("CHAT", hook.url.replace("http", "json") + "/chat")
    world.configure('console.public_url = "https://flow.example"\nnotify.apprise = ["${CHAT}"]')
    world.do("add", "Greet @everyone and <!channel>")

    serve(world)

    (body,) = hook.bodies()
    assert body["title"] == "repo: task 1 waits for your approval"
    assert body["message"].startswith("Greet @\u200beveryone and <\u200b!channel>")
    assert body["message"].endswith("https://flow.example/tasks/1")


def test_notify_tries_each_target_and_never_shows_an_address(world, hook):
    assert world.do("notify", code=2)["error"]["code"] == "no_targets"
    world.configure(hook.config + 'notify.apprise = ["nosuch://hunter2", "${UNSET}"]')

    done = world.flow("notify")

    assert (done.code, "hunter2" in done.out + done.err) == (1, False)
    assert [line.partition(": ")[2] for line in done.out.splitlines()] == [
        "Apprise cannot use this URL.",
        "UNSET is not set in the environment.",
        "sent",
    ]
    assert hook.bodies()[0]["event"] == "test"


def test_a_red_base_is_told_once_however_many_tasks_wait_on_it(world, hook):
    world.configure(hook.config, gate="false")
    for text in ("Improve the greeting", "Improve the farewell"):
        world.do("add", text)

    serve(world)

    assert len(hook.bodies()) == 1
