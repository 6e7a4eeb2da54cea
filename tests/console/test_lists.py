"""Finding, ordering and opening things, with no agent at work."""

import base64
import json
import re
from contextlib import closing

import pytest
from starlette.applications import Starlette
from starlette.routing import Mount
from starlette.testclient import TestClient

from orchestrator.bootstrap import open_project
from orchestrator.console.app import application
from orchestrator.demo.repository import demo_project
from orchestrator.store.search import Search
from tests.console.reading import button, listed, press, text_of
from tests.support.world import ROOT

PNG = b"\x89PNG\r\n\x1a\n" + bytes(8)


def add(client, text, **fields):
    return client.post("/api/tasks", json={"text": text, **fields}).raise_for_status().json()["id"]


def test_tasks_are_found_by_words_number_and_label_and_the_queue_is_in_the_order_of_starting(client):
    add(client, "Export as CSV\n\nFor the STRAßE office, 100% of it.", labels=["Billing"])
    add(client, "Import from CSV", after=[1], priority=9)
    add(client, "Greet", labels=["billing", "ui"], priority=2)
    add(client, "Rename")

    def found(**query):
        return listed(client.get("/tasks", params=query))

    assert found() == [4, 3, 2, 1]
    assert found(q="csv") == [2, 1]
    assert found(q="strasse CSV") == found(q="%") == [1]
    assert found(q="#4") == [4]
    assert found(q="title") == []
    assert found(label="billing") == [3, 1]
    assert found(order="priority") == [2, 3, 1, 4]
    assert found(status="queued") == listed(client.get("/"), "card") == [3, 1, 4, 2]
    assert found(status="queued", q="csv") == [1, 2]
    page = client.get("/tasks")
    assert [words for words in ("priority 9", "Billing", "it comes after task 1") if words not in text_of(page)] == []
    assert page.text.count("<time ") == 4


def test_the_queues_buttons_move_a_task_and_one_that_waits_for_another_has_no_place(client):
    for title in ("A", "B", "C"):
        add(client, title)
    add(client, "D", after=[1])

    for label, order in {
        "Start task 3 first": [3, 1, 2, 4],
        "Start task 2 sooner": [3, 2, 1, 4],
        "Start task 3 later": [2, 3, 1, 4],
    }.items():
        press(client, client.get("/queue"), label).raise_for_status()
        assert listed(client.get("/queue"), "starting") == order
    assert "waits for another" in client.post("/api/tasks/4/reorder", json={"before": 1}).json()["error"]["message"]
    assert press(client, client.get("/tasks/4"), "Start anyway").json()["after"] == []


def test_a_link_may_have_more_parameters_and_a_page_past_the_end_is_the_last(client):
    for number in range(51):
        add(client, f"Task {number}")

    for path in ("/", "/tasks", "/queue", "/rules", "/figures", "/tasks/1", "/tasks/1/log", "/tasks/1/tests"):
        assert client.get(path, params={"utm_source": "x"}).status_code == 200, path
    page = client.get("/tasks?page=9&q=task")
    assert listed(page) == [1]
    assert "Page 2 of 2" in page.text
    assert 'href="./tasks?page=1&amp;q=task"' in page.text
    assert "Page 9" not in client.get("/?page=9").text


def test_adding_again_with_the_same_key_gives_the_same_task_unless_the_text_has_changed(client):
    numbers = [add(client, text, key=key) for text, key in (("A", "k"), ("A", "k"), ("A", "other"), ("B", "k"))]

    assert numbers == [1, 1, 2, 3]


@pytest.mark.parametrize(
    ("name", "content", "media_type"),
    [
        ("page.html", b"<script>alert(1)</script>", "application/octet-stream"),
        ("logo.svg", b"<svg onload='alert(1)'/>", "application/octet-stream"),
        ("shot.png", PNG, "image/png"),
    ],
)
def test_any_artifact_opens_but_never_as_active_content(client, name, content, media_type):
    add(client, "A task", attachments=[{"name": name, "content": base64.b64encode(content).decode()}])
    task = client.get("/tasks/1")

    page = client.get(task.url.join(re.search(rf'href="([^"]*/{name})"', task.text)[1]))
    file = client.get(page.url.join(re.search(r'href="([^"]*)" download', page.text)[1]))

    assert content not in page.content
    assert '<img class="card picture"' in page.text if content == PNG else content.decode() in text_of(page)
    assert file.content == content
    assert (file.headers["Content-Type"], file.headers["Content-Disposition"]) == (media_type, "attachment")
    assert client.get("/tasks/1/artifacts/missing").status_code == 404


def test_every_key_that_a_page_can_have_is_in_the_list_of_keys(client):
    sources = "".join(path.read_text() for path in (ROOT / "orchestrator/console/templates").rglob("*.html"))
    keys = set(re.findall(r'(?:key=|": |\}, |shown, )"([a-z?/])"', sources))

    assert {"m", "p", "e", "/"} <= keys <= set(re.findall(r"<kbd>(.)</kbd>", client.get("/").text))


def test_mounted_under_a_prefix_every_address_stays_under_it(machine):
    token = machine.do("operator", "add", "Robin")["token"]
    app = Starlette(routes=[Mount("/repos/shop", application(open_project(machine.repo), closing=None))])
    with TestClient(app, base_url="http://127.0.0.1/repos/shop") as client:
        assert client.get("/sign-in").is_success
        assert client.get("/static/base.css").is_success
        client.headers["Authorization"] = f"Bearer {token}"
        add(client, "A task")

        for path in ("/", "/tasks", "/queue", "/rules", "/figures", "/tasks/1", "/tasks/1/artifacts/issue.md"):
            page = client.get(path).raise_for_status()
            links = re.findall(r'(?:href|src|data-(?:post|stream|seen|address))="([^"#]+)', page.text)
            assert {page.url.join(link).path[:12] for link in links} == {"/repos/shop/"}, path
        assert press(client, client.get("/tasks/1"), "Cancel task").json()["status"] == "cancelled"


def test_a_refusal_names_a_page_to_the_console_and_a_command_to_a_script(client):
    messages = [
        client.post("/api/tasks/9/hold", headers=h).json()["error"]["message"] for h in ({}, {"X-Console": "1"})
    ]

    assert messages == [f"There is no task 9. {where} lists them." for where in ("`agent-flow status`", "“Tasks”")]


def test_editing_offers_the_text_as_it_is_and_says_what_follows(client):
    add(client, "It's <b>\n\nMore")

    edit = button(client.get("/tasks/1"), "Edit")

    assert json.loads(edit["fill"])["text"] == "It's <b>\n\nMore\n"
    assert edit["note"] == "The agents get the new text when they start."


def test_a_kept_demo_has_its_tasks_for_whoever_goes_there_afterwards(machine, monkeypatch):
    with demo_project(machine.folder / "demo"):
        monkeypatch.chdir(machine.folder / "demo/sizes")
        machine.do("add", "A task")

    assert [task["title"] for task in machine.do("status")["tasks"]] == ["A task"]
    assert not (machine.home / ".local").exists()


def test_search_the_order_of_starting_and_the_figures_work_on_postgresql(world, postgres, database):
    world.configure(harness="prices.run = 0.25")
    world.join_fleet(postgres.url(database))
    world.run()
    for priority in (0, 1):
        world.do("add", "Another", "--priority", priority)

    store = open_project(world.repo).store
    with closing(store.database):
        assert store.listing.find(Search("another", status="queued")) == [3, 2]
        assert [row.task.id for row in store.listing.by_number([2, 1])] == [2, 1]
    stats = world.do("stats")
    assert stats["outcomes"] == {"open": {"count": 3, "known_cost_usd": 0.5, "unpriced_runs": 0}}
    assert stats["reviewers"]["general"]["reviews"]["count"] == 1
