"""The one console of `serve --all`, over HTTP and in a browser."""

import html
import json
import re
import threading
from contextlib import ExitStack, contextmanager
from unittest import mock

import anyio
import httpx
import pytest
from playwright.sync_api import expect

from orchestrator.actions.commands.table import COMMANDS
from orchestrator.bootstrap import open_listed, open_project
from orchestrator.console import api, live, looks, survey
from orchestrator.console.machine_listener import RepositoryConsole
from orchestrator.domain.access import Access
from orchestrator.domain.notifications import Notice
from orchestrator.machine.repositories import listed
from orchestrator.notify.wording import compose
from tests.console.browsing import answer, browser, check_access, page, sign_in  # noqa: F401
from tests.support.world import until

HTML = {"Accept": "text/html"}


class Served:
    """`serve --all` with two repositories. In each a task waits for approval, and has for longest in shop."""

    def __init__(self, several, clients):
        self.several, self.clients = several, clients
        several.set_machine('public_url = "https://flow.example/all"\n[machine]\nday_usd = 20')
        several.make("shop", "blog")
        self.daemon = several.start_daemon()
        several.add("shop")
        several.until_waits(shop=["approval"], blog=[])
        several.add("blog")
        several.until_waits(shop=["approval"], blog=["approval"])
        self.entrance = several.do("console", "--all")
        self.url = self.entrance["url"]
        self.owner = self.client(self.entrance["token"])

    def __getattr__(self, name):
        return getattr(self.several, name)

    def client(self, token=None):
        headers = {"Authorization": f"Bearer {token}"} if token else {"Origin": self.url}
        return self.clients.enter_context(httpx.Client(base_url=self.url, headers=headers, trust_env=False, timeout=60))

    def token(self, name, *flags):
        return self.do_in("shop", "operator", "add", name, *flags)["token"]

    def signed_in(self, proof, prefix=""):
        client = self.client()
        client.post(f"{prefix}/sign-in", json={"token": proof}).raise_for_status()
        return client

    def states(self):
        found = self.owner.get("/api/status").json()["repositories"]
        return {each["name"]: each["error"] and each["error"]["code"] for each in found}


@pytest.fixture
def served(several):
    with ExitStack() as clients:
        served = Served(several, clients)
        yield served
    served.daemon.terminate()
    assert served.daemon.wait() == 0
    assert "Traceback" not in (several.folder / "daemon.log").read_text()


def asked(client, **query):
    return [task["repository"] for task in client.get("/api/inbox", params=query).json()["tasks"]]


def answers(client, name):
    """All that a visitor can learn by asking for a repository of this name."""
    paths = ("", "/", "/api/status", "/live", "/metrics", "/healthz", "/sign-in", "/static/icon.svg", "/tasks/1")
    responses = [client.get(f"/r/{name}{path}", headers=headers) for path in paths for headers in ({}, HTML)]
    responses += [client.post(f"/r/{name}{path}", json={"token": "af_x"}) for path in ("/api/pause", "/sign-in")]
    responses += [client.get(path, params={"repository": name}) for path in ("/", "/api/inbox")]
    return [(each.status_code, each.text, sorted(each.headers)) for each in responses]


@contextmanager
def stream(client, path):
    with client.stream("GET", path) as response:
        lines = response.iter_lines()
        assert next(line for line in lines if line.startswith("data:"))
        yield lines


def test_one_inbox_and_every_link_leads_to_its_repository_as_they_come_and_go(served, monkeypatch):
    owner, shop = served.owner, f"{served.url}/r/shop"
    assert owner.get("/api/inbox").json() == served.do("inbox", "--all")
    assert asked(owner) == ["shop", "blog"]
    assert asked(owner, repository="blog") == asked(owner, skip=1) == ["blog"]
    assert owner.get("/api/status").json()["machine"] == served.do("status", "--all")["machine"]
    assert "agent_flow_inbox 1.0" in owner.get("/r/blog/metrics").text
    assert str(owner.get("/r/shop", follow_redirects=True).url) == f"{shop}/"

    assert served.do_in("shop", "status")["daemon"]["console"] == shop
    with served.inside("."):
        assert served.do("console")["url"] == served.url
    inside = served.do_in("shop", "console")
    assert inside["sign_in_url"].startswith(f"{shop}/sign-in#")
    once_for_all = served.signed_in(inside["sign_in_url"].split("#")[1], "/r/shop")
    assert once_for_all.get("/r/blog/api/status").json()["you"] == inside["operator"]
    assert served.client(inside["token"]).get("/r/blog/api/status").status_code == 401
    message = compose(open_project(served.folder / "shop"), Notice(key="test", kind="test", at=0))
    assert message.url == "https://flow.example/all/r/shop/"
    assert owner.get("/r/shop/", headers={"Host": "flow.example"}).status_code == 200
    assert owner.get("/r/shop/", headers={"Host": "other.example"}).status_code == 400

    monkeypatch.setenv("AGENT_FLOW_REMOTE_TOKEN", served.token("Robin", "--all"))
    assert "/r/NAME" in served.do("cancel", 1, "--remote", served.url, code=2)["error"]["message"]
    assert served.do("cancel", 1, "--remote", f"{served.url}/r/blog")["status"] == "cancelled"
    assert '"Robin"' in json.dumps(served.do_in("blog", "audit", "log"))
    assert '"Robin"' not in json.dumps(served.do_in("shop", "audit", "log"))

    served.make("docs", listed=False)
    (served.folder / "docs/agent-flow.toml").write_text("broken =")
    served.do_in("docs", "repos", "add")
    until(lambda: "is not valid TOML" in owner.get("/").text)
    assert owner.get("/r/docs/api/status").json()["error"]["code"] == "not_served"
    with stream(owner, "/r/blog/live") as lines:
        (served.folder / "blog").rename(served.folder / "moved")
        list(lines)  # It ends.
    assert "is no longer at" in owner.get("/").text
    for response in (owner.get("/r/blog/"), owner.post("/r/blog/api/tasks", json={"text": "More"})):
        assert response.status_code == 503
    served.do_in("moved", "repos", "add")
    until(lambda: served.states()["blog"] is None)
    with stream(owner, "/r/blog/live") as lines:
        served.do("repos", "remove", "blog")
        list(lines)  # It ends.
    assert owner.get("/r/blog/").status_code == 404
    assert served.states() == {"docs": "not_served", "shop": None}

    served.machine_config.write_text(served.machine_config.read_text().replace("day_usd = 20", "day_usd = 0"))
    for path in ("/", "/r/shop/"):
        assert "today's spending has reached machine.day_usd" in html.unescape(owner.get(path).text)

    assert served.do_in("shop", "operator", "revoke", inside["operator"])["revoked"] >= 2
    assert once_for_all.get("/").status_code == 401


def test_a_limited_token_learns_nothing_of_other_repositories_and_a_read_only_one_changes_nothing(served):
    limited, own = served.token("Robin", "--repo", "shop"), served.token("Sam")
    robin, sam = served.signed_in(limited), served.signed_in(own, "/r/shop")
    for client in (robin, served.client(limited), sam, served.client(own), served.client()):
        assert answers(client, "blog") == answers(client, "nope")
    assert asked(robin) == ["shop"]
    assert robin.get("/api/status").json()["machine"] is None
    assert "machine-spend" in served.owner.get("/r/shop/").text
    for shown in (*map(robin.get, ("/", "/tasks?q=For", "/api/status", "/r/shop/")), sam.get("/r/shop/")):
        assert shown.status_code == 200
        assert not re.search("blog|machine-spend", shown.text)

    reader = served.signed_in(served.token("Kim", "--all", "--read-only"))
    writing = [route.path for route in (*api.ROUTES, *looks.ROUTES) if "POST" in route.methods]
    writing += [f"/api/commands/{name}" for name, command in COMMANDS.items() if command.entry.writes]
    for path in [*writing, "/a/future/route"]:
        assert reader.post("/r/blog" + re.sub(r"\{.*?\}", "1", path), json={}).status_code == 403, path
    assert reader.post("/r/blog/api/commands/show", json={"task_id": 1}).status_code == 200
    for path in ("/", "/r/blog/", "/r/blog/tasks/1", "/r/blog/queue", "/r/blog/rules"):
        assert re.findall(r'data-post="[./]*(.*?)"', reader.get(path).text) == ["sign-out"]
    named = [
        (each["operator"], each["repositories"], each["read_only"])
        for each in served.do("operator", "list", "--all")["tokens"]
        if each["kind"] == "named"
    ]
    assert named == [("Kim", None, True), ("Robin", ["shop"], False), ("Sam", ["shop"], False)]

    open_page = {"X-Repository": re.search('data-repository="(.+?)"', served.owner.get("/r/shop/").text)[1]}
    served.do_in("shop", "repos", "add", "--name", "store")
    served.do_in("blog", "repos", "add", "--name", "shop")
    until(lambda: served.states() == {"shop": None, "store": None})
    refusal = served.owner.post("/r/shop/api/tasks/1/cancel", headers=open_page)
    assert refusal.json()["error"]["code"] == "other_repository"
    assert asked(robin) == ["store"]
    assert answers(robin, "shop") == answers(robin, "nope")
    assert sam.get("/r/shop/").status_code == 401

    with stream(robin, "/live") as front, stream(robin, "/r/store/live") as inner:
        assert served.do("operator", "revoke", "Robin", "--all")["revoked"] == 2
        list(front), list(inner)  # Both end.
    assert robin.get("/").status_code == 401


def test_a_stream_tells_of_no_change_once_its_token_is_revoked():
    versions, visitor = iter(("before", "after")), mock.Mock()
    visitor.is_revoked.side_effect = [False, True]

    async def read():
        request = mock.Mock(state=mock.Mock(visitor=visitor, site=mock.Mock(threads=None)))
        request.app.state.closing = anyio.Event()
        return [event async for event in live.stream(request, versions.__next__, 0.001).body_iterator]

    assert anyio.run(read)[1:] == ["data: before\n\n"]


def test_a_repository_that_hangs_or_fails_hides_no_other_and_takes_one_thread(several, monkeypatch):
    several.make("hangs", "fails", "works")
    consoles = {entry.name: RepositoryConsole(None, entry, open_listed(entry)) for entry in listed()}
    released, begun = threading.Event(), []

    def read(entry, project):
        begun.append(entry.name)
        if entry.name == "hangs":
            released.wait()
        return {"hangs": 1, "works": 2}[entry.name]

    def outcomes():
        return [each.result or each.error.code for each in survey.survey(consoles, Access(operator="Robin"), read)]

    monkeypatch.setattr(survey, "PATIENCE_SECONDS", 0.2)
    until(lambda: outcomes() == ["slow", "fault", 2])
    threads = {thread for thread in threading.enumerate() if thread.daemon}
    until(lambda: outcomes() == ["slow", "fault", 2])
    until(lambda: {thread for thread in threading.enumerate() if thread.daemon} <= threads)
    assert begun.count("hangs") == 1

    released.set()
    until(lambda: outcomes() == [1, "fault", 2])


def test_one_sign_in_leads_to_every_repository_and_the_front_page_is_live(served, page):  # noqa: F811
    page.goto(served.do_in("blog", "console")["sign_in_url"])
    page.wait_for_url(f"{served.url}/r/blog/")
    expect(page.locator("#machine-spend")).to_contain_text("of $20.00")
    check_access(page)
    page.get_by_role("link", name="All repositories").click()
    names = page.locator("#inbox .repository-name")
    expect(names).to_have_text(["shop", "blog"])
    check_access(page)

    served.add("shop")
    expect(names).to_have_text(["shop", "blog", "shop"])
    page.get_by_role("link", name="Tasks").click()
    expect(page.locator("#tasks .repository-name")).to_have_count(3)
    page.wait_for_load_state()  # The form needs its script.
    page.get_by_label("Words").fill("for BLOG")
    page.keyboard.press("Enter")
    expect(page.locator("#tasks .repository-name")).to_have_text(["blog"])
    expect(page.locator("#listed-blog-1")).to_have_attribute("href", "./r/blog/tasks/1")
    page.get_by_role("link", name="Inbox").click()
    page.locator("#only-blog").click()
    expect(names).to_have_text(["blog"])
    page.locator("#waiting-blog-1").click()
    page.wait_for_url(f"{served.url}/r/blog/tasks/1")
    answer(page, "a")
    expect(page.locator("#state")).to_have_text(re.compile("done|merged", re.IGNORECASE))
    page.locator("#repository-bar").get_by_role("link", name="shop").click()
    expect(page.locator("#inbox .waiting")).to_have_count(2)

    page.evaluate("localStorage.setItem('agent-flow/blog/Operator/draft', '{}')")
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_label("Token")).to_be_visible()
    assert page.evaluate("localStorage.length") == 0
    page.get_by_label("Token").fill(served.token("Kim", "--read-only"))
    page.get_by_role("button", name="Sign in").click()
    page.locator("#waiting-1").click()
    expect(page.locator("#diff")).to_be_visible()
    expect(page.get_by_role("button")).to_have_text(["Keyboard shortcuts", "Sign out"])
    check_access(page)


@pytest.mark.thorough
def test_an_open_page_never_acts_on_another_that_takes_its_name_and_one_dialog_approves_in_several(served, page):  # noqa: F811
    sign_in(page, served, "/r/shop/")
    served.do("repos", "remove", "shop")
    expect(page.locator("#refused")).to_contain_text("There is no repository of that name")
    expect(page.locator("#offline")).to_be_hidden()

    served.do_in("blog", "repos", "add", "--name", "shop")
    served.do_in("shop", "repos", "add", "--name", "store")
    until(lambda: served.states() == {"shop": None, "store": None})
    page.keyboard.press("p")
    page.keyboard.press("Control+Enter")
    expect(page.locator("#pausing .problem")).to_contain_text("Another repository has this address")
    assert served.do_in("blog", "status")["pauses"] == []
    expect(page.locator("#inbox")).to_contain_text("For shop")

    page.goto(served.url)
    page.get_by_role("button", name="Approve several").click()
    expect(page.locator("#asking li")).to_have_text([re.compile("^store #1 For shop"), re.compile("^shop #1 For blog")])
    page.keyboard.press("Control+Enter")
    served.until_waits(shop=["done"], store=["done"])
