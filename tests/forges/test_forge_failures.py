"""A forge that fails, limits, forgets our token or loses its replies. A proxy in front of it makes the trouble."""

import hashlib
import hmac
import json
import signal
from contextlib import contextmanager

import httpx
import pytest

from orchestrator.bootstrap import open_project
from orchestrator.forge_sync.poller import Poller
from tests.forges.gitea_server import free_port
from tests.forges.hosted import Hosted, stands
from tests.forges.serving import serving
from tests.forges.sites import LABEL
from tests.support.world import blocker, until

_NOT_PASSED_ON = ("content-length", "content-encoding", "transfer-encoding", "connection")


@contextmanager
def proxy(site, meddle):
    """`meddle` gets each request, and a function that passes it on."""

    def forward(request):
        headers = {name: value for name, value in request.headers.items() if name.lower() != "host"}
        response = http.request(request.method, site.url + request.target, headers=headers, content=request.body)
        kept = {name: value for name, value in response.headers.items() if name not in (*_NOT_PASSED_ON, "date")}
        return response.status_code, kept, response.content

    with httpx.Client(timeout=60) as http, serving(lambda request: meddle(request, forward)) as url:
        yield url


def is_a_trial(request):
    """One of the writes that try a permission, and are made to be refused."""
    return request.target.endswith(("/issues", "0" * 40)) or b'"head":"main"' in request.body.replace(b" ", b"")


@pytest.mark.parametrize("kind", ["github", pytest.param("gitea", marks=pytest.mark.thorough)])
def test_every_write_fails_once_and_then_loses_its_reply_yet_happens_exactly_once(world, request, kind):
    site, tries = request.getfixturevalue(kind), {}
    hosted = Hosted(world, site)
    hosted.script(reviewer=[{"findings": [blocker(severity="warning")]}])

    def meddle(request, forward):
        if is_a_trial(request):
            return forward(request)
        reads = request.method == "GET" or request.target.endswith("upload-pack") or request.body.startswith(b'{"query')
        key = (request.method, request.target)
        tries[key] = count = tries.get(key, 0) + (not reads)
        if count == 1:
            return 502, {}, b"Bad gateway"
        reply = forward(request)
        return None if count == 2 else reply

    with proxy(site, meddle) as url:
        hosted.configure(url=url)
        hosted.propose()
        site.review(hosted.pr, "approve")
        task = hosted.serve_until("done")
        until(lambda: hosted.serve() and all("**Done**" in hosted.posts(n)[0] for n in (hosted.pr, hosted.issue)), 240)

    assert {"git-receive-pack", "pulls", "reviews", "comments", "merge"} <= {
        target.rpartition("/")[2] for (_, target), count in tries.items() if count >= 2
    }
    assert (task["round"], len(hosted.calls()), len(hosted.tasks()), len(site.pulls())) == (1, 2, 1, 1)
    assert [len(hosted.posts(number)) for number in (hosted.issue, hosted.pr)] == [1, 1]
    assert [review.state for review in site.forge.reviews(hosted.pr)] == ["commented", "approved"]
    assert site.read(site.base, "rev-list", "--count", "HEAD") == "2"


@pytest.mark.parametrize(
    ("refusal", "words"),
    [((403, {"Retry-After": "600"}, b"{}"), "rate limit"), ((401, {}, b"{}"), "does not accept the token")],
)
def test_while_the_api_refuses_local_work_goes_on_and_nothing_is_lost(world, github, refusal, words):
    hosted, refused = Hosted(world, github), []

    def meddle(request, forward):
        if "/api/" not in request.target or not hosted.calls():
            return forward(request)
        refused.append(request)
        return refusal

    for _ in "12":
        hosted.do("add", "--issue", github.open_issue())
    with proxy(github, meddle) as url:
        hosted.configure(url=url)
        hosted.serve()
    assert [(stands(task), task["verdict"], words in task["delay"]) for task in hosted.tasks()] == [
        ("forge", "approve", True)
    ] * 2
    assert refusal[0] == 401 or len(refused) == 1

    hosted.configure()
    hosted.serve()
    assert ([(stands(task), task["round"]) for task in hosted.tasks()], len(hosted.calls())) == (
        [("approval", 1)] * 2,
        4,
    )


@pytest.mark.parametrize(("status", "notices"), [(401, 1), (503, 0)])
def test_a_refused_token_is_notified_once_and_passing_trouble_is_not(world, github, status, notices):
    hosted, sent = Hosted(world, github), []
    world.monkeypatch.setenv("AGENT_FLOW_WEBHOOK_SECRET", "a-made-up-webhook-secret")

    def hook(request):
        sent.append(json.loads(request.body))
        return 200, {}, b""

    with serving(lambda request: (status, {}, b"{}")) as url, serving(hook) as target:
        hosted.configure(f'notify.webhook = "{target}"', url=url)
        hosted.serve()
        hosted.serve()

    assert [(body["event"], "does not accept the token" in body["text"]) for body in sent] == [
        ("forge", True)
    ] * notices


def test_an_issue_on_which_the_forge_always_fails_keeps_no_other_waiting(world, github):
    hosted, (cursed, other) = Hosted(world, github), (github.open_issue(), github.open_issue())

    def meddle(request, forward):
        return (500, {}, b"") if f'"number":{cursed}'.encode() in request.body.replace(b" ", b"") else forward(request)

    with proxy(github, meddle) as url:
        hosted.configure(url=url)
        poller = Poller(open_project(hosted.repo))
        until(lambda: poller.tick() or poller.project.store.tasks())
    assert [task["source"]["issue"] for task in hosted.tasks()] == [other]


def test_a_gitea_whose_site_wants_a_login_still_tells_who_labelled(gitea):
    number, login_page = gitea.open_issue(), (200, {}, b"<html>Sign in</html>")
    with proxy(gitea, lambda request, forward: forward(request) if "/api/" in request.target else login_page) as url:
        assert gitea.adapter_for("bot", url).last_label_event(number, LABEL).by == "maintainer"


@pytest.mark.thorough
def test_on_gitea_from_the_label_to_the_closed_issue_through_a_kill(world, gitea):
    site, hosted = gitea, Hosted(world, gitea)
    hosted.configure(forge="ci = true", poll="1s", confined=True, gate="grep -q hello greeting.txt")
    hosted.script(implementer=[{}, {"wait_for": "restarted"}, {}], reviewer=[{}, {}, {"prior": "still_present"}, {}])
    site.protect(approvals=1, checks=["tests", "agent-flow"])
    daemon = hosted.start_daemon()

    issue = site.open_issue()
    task = hosted.wait_for("ci")
    hosted.pr = task["source"]["pr"]
    site.report(task["head"], "failure", "the greeting is too short")
    until(lambda: len(hosted.calls("implementer")) == 2)
    daemon.send_signal(signal.SIGKILL)
    daemon.wait()
    hosted.start_daemon()
    (hosted.stage / "restarted").touch()

    site.report(hosted.noticed(hosted.wait_for("ci", round=2)["head"]), "success")
    hosted.wait_for("approval")
    site.review(hosted.pr, "request_changes", inline=[("greeting.txt", 1, "Count to three.")], body="Nearly.")
    site.report(hosted.noticed(hosted.wait_for("ci", round=3)["head"]), "success")
    hosted.wait_for("approval")
    site.review(hosted.pr, "approve")
    hosted.wait_for("done")

    until(lambda: not site.forge.issue(issue).is_open and "**Done**" in hosted.posts(issue)[0])
    assert (hosted.on_base(), len(site.pulls()), len(hosted.posts(hosted.pr))) == ("hello, round 3", 1, 1)
    assert [call.round for call in hosted.calls("implementer")] == [1, 2, 3]
    assert "Count to three." in hosted.calls("implementer")[2].prompt
    assert hosted.do("audit", "verify")["ok"]


def test_a_signed_webhook_from_gitea_hurries_the_poll_and_no_other_is_accepted(world, gitea):
    hosted, port, secret = Hosted(world, gitea), free_port(), "a-made-up-secret"
    hosted.configure(forge=f'webhook_port = {port}\nwebhook_secret_env = "HOOK"')
    hosted.monkeypatch.setenv("HOOK", secret)
    hosted.do("pause")
    url = f"http://127.0.0.1:{port}/"
    hook = {"url": url, "content_type": "json", "secret": secret}
    gitea.open_issue()
    hosted.start_daemon()
    until(hosted.task)

    def deliver(key):
        signature = "sha256=" + hmac.new(key.encode(), b"{}", hashlib.sha256).hexdigest()
        return httpx.post(url, content=b"{}", headers={"X-Hub-Signature-256": signature}).status_code

    assert (deliver("another"), httpx.post(url, content=b"{}").status_code) == (401, 401)
    gitea.api("maintainer", "POST", "/hooks", {"type": "gitea", "active": True, "events": ["issues"], "config": hook})
    gitea.open_issue()
    until(lambda: len(hosted.tasks()) == 2)
    assert deliver(secret) == 202
