"""Deciding from a page, with real rounds behind it. What a button sends is read from the page."""

import json
import re

import pytest

from orchestrator.bootstrap import open_project
from orchestrator.cli.commands import edit
from tests.console.reading import button, files_in, listed, press, text_of
from tests.console.test_terminal_commands import walk
from tests.support.world import blocker, rejecting

AUTO = '[merge]\npolicy = "auto"'
PARTS = [{"title": title, "text": "Do it.", "criteria": ["It is done"]} for title in ("One half", "The other")]


@pytest.fixture
def quick(machine):
    """These tests are not about the sandbox, and are quicker without it."""
    configure = machine.configure
    machine.configure = lambda *toml, **more: configure(*toml, sandbox='backend = "none"', **more)
    machine.configure()
    return machine


def look(client):
    head = client.get("/api/tasks/1").json()["head"]
    client.post("/tasks/1/seen", json={"head": head}).raise_for_status()
    return client.get("/tasks/1")


def test_since_i_last_looked_starts_at_the_commit_that_was_decided_on(quick, client):
    question = {"write": {"b.txt": "b\n"}, "reply": {"status": "needs_human", "question": "Go on?"}}
    quick.script(implementer=[{"write": {"a.txt": "a\n"}}, question, *({"write": {f"{n}.txt": "x\n"}} for n in "cd")])
    quick.run()
    assert files_in(client.get("/tasks/1?since=1")) == ["a.txt"]
    press(client, look(client), "Rework", message="More").raise_for_status()

    quick.do("resume", 1, code=3)
    press(client, look(client), "Answer", message="Yes").raise_for_status()  # The question was not about the code.
    quick.do("resume", 1)
    look(client)
    quick.do("rework", 1, "-m", "By a colleague")
    quick.do("resume", 1)

    assert files_in(client.get("/tasks/1?since=1")) == ["b.txt", "c.txt", "d.txt"]


def test_since_i_last_looked_shows_a_round_that_undid_the_bases_newer_work(quick, client):
    quick.script(implementer=[{}, {"write": {"greeting.txt": "hello, round 1\n", "other.txt": "one\n"}}])
    quick.run()
    page = look(client)
    quick.commit({"greeting.txt": "howdy\n", "other.txt": "two\n", "unrelated.txt": "new\n"})
    press(client, page, "Approve").raise_for_status()
    quick.do("resume", 1)

    assert files_in(client.get("/tasks/1?since=1")) == ["greeting.txt", "other.txt"]


def test_since_i_last_looked_folds_no_file_that_an_agent_has_called_generated(quick, client):
    first = {"write": {"a.py": "# @generated\nx = 1\n"}}
    quick.script(implementer=[first, {"write": {"a.py": "# @generated\nx = 2\n"}}])
    quick.run()
    press(client, look(client), "Rework", message="More").raise_for_status()
    quick.do("resume", 1)

    page = client.get("/tasks/1?since=1")

    assert "Everything since" in text_of(page)
    assert "x = 2" in text_of(page)


def test_reading_only_a_resolution_in_the_terminal_is_no_look_at_the_whole_change(quick):
    quick.script(implementer=[{}, {}])
    quick.run()
    quick.commit({"greeting.txt": "from main\n"})
    quick.do("approve", 1, code=1)
    quick.do("resume", 1)
    project = open_project(quick.repo)

    walk(quick, "s", "q")
    assert project.store.last_seen.before(1, project.operator, "") == []

    walk(quick, "v", "q")
    assert len(project.store.last_seen.before(1, project.operator, "")) == 1


def test_an_edit_keeps_the_planners_criteria_and_never_replaces_a_text_that_was_not_shown(quick, client):
    quick.configure("[planner]")
    quick.script(planner=[{"reply": {"status": "planned", "criteria": ["It greets by name"]}}])
    quick.run()
    page = client.get("/tasks/1")
    shown = json.loads(button(page, "Edit")["fill"])

    edited = press(client, page, "Edit", **shown | {"text": f"Please: {shown['text']}"})
    assert edited.json()["criteria"] == ["It greets by name"]

    late = press(client, page, "Edit", **shown | {"text": "Something else"})
    assert late.json()["error"]["code"] == "stale_text"


def test_an_edit_in_an_editor_is_refused_and_kept_if_somebody_else_has_edited_meanwhile(quick, monkeypatch, tmp_path):
    quick.do("add", "First")
    draft = tmp_path / "draft.md"
    draft.write_text("Mine")
    monkeypatch.setattr(edit, "_edit_draft", lambda text: quick.do("edit", 1, "A colleague's") and draft)

    assert str(draft) in quick.do("edit", 1, code=1)["error"]["message"]
    assert quick.do("show", 1)["title"] == "A colleague's"


def test_approving_several_leaves_out_one_that_was_held_after_it_was_listed(quick, client):
    quick.configure(AUTO, gate="true")
    for title in ("One", "Two"):
        quick.do("add", title)
    quick.do("serve", "--until-idle")
    boxes = re.findall(r"data-post=\"([^\"]*approve)\" data-body='([^']*)'", client.get("/").text)

    quick.do("hold", 1)

    assert {path: client.post(path[1:], content=body).status_code for path, body in boxes} == {
        "./api/tasks/1/approve": 409,
        "./api/tasks/2/approve": 200,
    }


def test_comments_on_lines_reach_the_implementer_as_findings_and_only_for_the_commit_shown(quick, client):
    quick.script(implementer=[{"write": {"greeting.txt": "one\ntwo\n"}}, {}])
    quick.run()
    page = client.get("/tasks/1")
    at = {"file": "greeting.txt", "text": "Capitalise this."}

    for fault, words in (({"line": 3}, "no line 3"), ({"file": "x"}, "no file x"), ({"text": " "}, "is empty")):
        assert words in press(client, page, "Send back", message="", comments=[at | fault]).json()["error"]["message"]
    assert client.post("/api/tasks/1/rework", json={"message": "", "comments": [at]}).status_code == 400
    comments = [at | {"line": 1}, at | {"line": 2}, at | {"removed": "hi", "text": "Why drop it?"}]
    sent = press(client, page, "Send back", message="", comments=comments).json()

    assert [(f["line"], f["severity"], f["found_by"]) for f in sent["findings"]] == [
        (line, "blocking", ["Robin"]) for line in (1, 2, None)
    ]
    assert {finding["state"] for finding in quick.do("resume", 1)["findings"]} == {"fixed"}
    assert [call.role for call in quick.calls()] == ["implementer", "reviewer"] * 2
    told = quick.calls("implementer")[1].prompt
    assert [words for words in ("Capitalise this.", "Why drop it?", "no longer has: hi") if words not in told] == []
    assert press(client, page, "Send back", message="", comments=comments).json()["error"]["code"] == "stale_head"


def test_an_overruled_blocker_is_called_that_and_can_become_a_rule_which_can_be_removed(quick, client):
    quick.script(reviewer=[rejecting(blocker(category="ARCH_ERROR"))])
    quick.run(code=3)

    press(client, client.get("/tasks/1"), "Dismiss", message="It is fine.").raise_for_status()

    for path in ("/", "/tasks/1"):
        assert "F1 was overruled by Robin" in text_of(client.get(path))
        assert "eviewers approve" not in text_of(client.get(path))
    press(client, client.get("/tasks/1"), "Make it a rule", message="We never name.").raise_for_status()
    rules = client.get("/rules")
    assert "We never name." in text_of(rules)
    press(client, rules, "Remove").raise_for_status()
    assert "There are no standing rules." in text_of(client.get("/rules"))


def test_no_merge_is_promised_during_a_pause_or_once_the_policy_is_off(quick, client):
    def told():
        quick.do("serve", "--until-idle")
        texts = [text_of(client.get(path)) for path in ("/", "/tasks/1")]
        [is_promised] = {"erges by itself" in text and "unless you hold it" in text for text in texts}
        assert is_promised == bool(quick.do("show", 1)["merges_at"])
        return is_promised, texts[0]

    quick.configure(AUTO, gate="true")
    quick.do("add", "Improve the greeting")
    assert told()[0]

    press(client, client.get("/"), "Pause").raise_for_status()
    assert quick.do("show", 1)["merges_at"] is None, "no daemon has recorded the pause yet"
    assert quick.do("status")["tasks"][0]["merges_at"] is None
    is_promised, inbox = told()
    assert not is_promised
    assert "because the daemon is paused; “Unpause” goes on. After that it merges, unless it is held." in inbox
    press(client, client.get("/"), "Unpause").raise_for_status()
    assert quick.do("show", 1)["merges_at"]
    assert told()[0]

    quick.configure(gate="true")
    assert "because the merge policy is no longer auto." in told()[1]
    press(client, client.get("/"), "Pause").raise_for_status()
    press(client, client.get("/tasks/1"), "Approve").raise_for_status()
    assert listed(client.get("/queue"), "merging") == [1]


def test_a_split_task_names_those_that_a_cancellation_reaches_and_the_figures_count_all_spending(quick, client):
    quick.configure("[planner]\n[budget]\nday_usd = 1.25", harness="prices.run = 0.25")
    done = {"status": "already_done", "evidence": [{"file": "greeting.txt", "line": 1, "shows": "hi"}]}
    quick.script(**{"planner 2": [{"reply": done}], "planner 3": [{"reply": {"status": "split", "parts": PARTS}}]})
    quick.run()
    quick.do("approve", 1)
    for title in ("Done already", "Large"):
        assert "No agent starts" not in text_of(client.get("/"))
        number = quick.run(title, code=3)["id"]
        page = client.get(f"/tasks/{number}")
        press(client, page, "Accept").raise_for_status()
    assert "The other" in text_of(page)
    quick.do("add", "Afterwards", "--after", 5)

    page = client.get("/tasks/3")
    note = button(page, "Cancel task")["note"]
    assert "cancelled with it: task 4, 5." in note
    assert "go on without it: task 6." in note
    assert [number for number in (4, 5, 6) if f'href="../tasks/{number}"' not in page.text] == []
    assert "task 6 (" in quick.flow("cancel", 3).out

    stats = quick.do("stats")
    assert (stats["merged"], stats["spent"]["known_cost_usd"]) == (1, 1.25)
    assert {name: (each["count"], each["known_cost_usd"]) for name, each in stats["outcomes"].items()} == {
        "merged": (1, 0.75),
        "already_done": (1, 0.25),
        "cancelled": (3, 0.25),
        "open": (1, 0),
    }
    assert open_project(quick.repo).store.reader.usage_since(0).known_cost_usd == 1.25
    figures = text_of(client.get("/figures"))
    assert "general 1 review, cost $0.25" in figures
    assert "No agent starts until tomorrow: today's spending has reached budget.day_usd ($1.25)" in figures
    assert "No agent starts until tomorrow" in quick.flow("status").out
