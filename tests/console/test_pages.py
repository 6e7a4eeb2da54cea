"""What the pages make of awkward tasks and diffs."""

import html
import re

import pytest

from orchestrator.actions import queue
from orchestrator.bootstrap import open_project
from orchestrator.console.highlighting import highlight
from orchestrator.domain.events import HostRefused
from orchestrator.domain.forge import Source
from orchestrator.domain.runs import Refusal
from orchestrator.forge_sync.templates import description, finding_note
from orchestrator.forges.models import Address
from orchestrator.views.convergence import Grid, Round
from tests.console.reading import press, text_of
from tests.support.world import blocker


def test_the_page_and_the_pull_request_give_the_reviewers_evidence_or_say_that_there_is_none(world, client):
    shown = {"id": "C1", "met": True, "evidence": "It greets.", "file": "greeting.txt", "line": 1}
    world.script(reviewer=[{"reply": {"criteria": [shown], "tried": ["An empty name"]}}, {}])
    expected = {1: ("greeting.txt:1: It greets.", "An empty name"), 2: ("no evidence given", "nothing reported")}

    for number, phrases in expected.items():
        world.run()
        page = text_of(client.get(f"/tasks/{number}"))
        body = description(open_project(world.repo).store.task(number), Address(kind="github", url="", repo="a/b"))
        assert [phrase for phrase in phrases if phrase not in page or phrase not in body] == []


def test_the_page_and_the_pull_request_give_a_findings_script_as_text(world, client):
    run = "echo '<b>@ann</b> ```'; exit 1"
    world.configure("[evidence]")
    world.script(reviewer=[{"findings": [blocker(severity="warning", repro={"run": run, "shows": "@ann"})]}])
    outcome = f"reproduced on {world.run()['head'][:12]}"

    page = text_of(client.get("/tasks/1"))
    note = finding_note(open_project(world.repo).store.task(1).findings[0], with_suggestion=False)

    assert outcome in page
    assert run in page
    assert outcome in note
    assert note.endswith(f"````sh\n{run}\n````")
    assert note.count("@ann") == 1


def test_an_agents_long_question_is_shown_whole_with_its_lines(world, client):
    question = "Which one?\nSo far:\n" + "\n".join(f"{number}. {'An option. ' * 30}Last." for number in range(9))
    world.script(implementer=[{"reply": {"status": "needs_human", "question": question}}])

    assert question in world.escalation()["summary"]
    asked = re.search(r'(?s)id="question">(.*?)class="choices"', client.get("/tasks/1").text)[1]
    assert "Which one?\nSo far:\n" in asked
    assert asked.count(f"{'An option. ' * 30}Last.") == 9
    assert world.flow("show", 1).out.count("Last.") == 9


def test_after_a_conflict_the_page_offers_just_the_resolution_and_shows_the_queue_and_the_landing(world, client):
    world.script(implementer=[{"write": {"greeting.txt": "hello\n", "new.txt": "approved already\n"}}])
    world.run()
    world.commit({"greeting.txt": "howdy\n"})
    world.do("approve", 1, code=1)
    world.do("resume", 1)

    whole, resolution = (text_of(client.get(f"/tasks/1{query}")) for query in ("", "?resolution=1"))

    assert "Read just the resolution" in whole
    assert "number 1 in the merge queue" in whole
    assert "approved already" in whole
    assert "<<<<<<<" in resolution
    assert "approved already" not in resolution
    assert "approved already" not in client.get("/api/tasks/1/patch?resolution=true").raise_for_status().text
    tree = world.do("approve", 1)["landing"]["tree"]
    assert f"landing tree {tree[:12]}" in text_of(client.get("/tasks/1"))


def test_every_kind_of_edit_is_told_and_every_finding_has_a_place(world, client):
    world.commit({"run.sh": "true\n", "gone.txt": "bye\n"})
    edits = r"""
        mv other.txt moved.txt; rm gone.txt; chmod +x run.sh; ln -s greeting.txt link; printf '\0\1' > blob.bin
        printf 'caf\351\r\nno end' > "$(printf 'caf\351.txt')"; head -c 5000 /dev/zero | tr '\0' x > wide.txt
    """
    findings = [blocker(f"Doubt {n}.", severity="warning", **at) for n, at in enumerate(
        [{}, {"line": None}, {"file": None, "line": None}, {"file": "run.sh"}], 1
    )]  # fmt: skip
    world.script(implementer=[{"sh": edits}], reviewer=[{"findings": findings}])

    world.run()
    refusal = Refusal(target="blocked.example:443", who="implementer", remedy="Add it to sandbox.hosts.")
    open_project(world.repo).advance(1, HostRefused(refusal=refusal))

    page = client.get("/tasks/1")

    for told in (
        "other.txt → moved.txt",
        "new mode 100755",
        "new file mode 120000",
        "A binary file",
        "caf\\xe9\N{SYMBOL FOR CARRIAGE RETURN}",
        "No newline at end of file",
        "goes on for 3,000 more characters",
        "blocked.example:443, for implementer",
        "Add it to sandbox.hosts.",
    ):
        assert told in text_of(page)
    assert [text_of(page).count(f"Seen: Doubt {n}.") for n in range(1, 5)] == [1] * 4
    assert set(re.findall(r'href="#([^"]+)"', page.text)) <= set(re.findall(r' id="([^"]+)"', page.text))
    lost = client.get("/lines", params={"old": "0" * 40, "new": "1" * 40, "file": 0, "block": 0})
    assert lost.status_code == 404


def test_a_failed_gate_shows_its_output_and_next_goes_round_the_inbox(world, client):
    world.configure("[limits]\nrepairs = 1", gate=r"printf '\033[31m%s <b>\033[0m\n' expected; ! grep -q hello *.txt")
    world.run(code=3)
    world.script(implementer=[{"write": {}}])
    for _ in range(2):
        world.run(code=3)

    pages = [client.get(f"/tasks/{number}") for number in (1, 2, 3)]

    assert "expected <b>\n" in text_of(pages[0])
    assert [re.search(r'class="next" href="../tasks/(\d)"', page.text)[1] for page in pages] == ["2", "3", "1"]


def test_a_task_links_to_its_issue_but_only_by_a_web_address(machine, client):
    for url in ("https://forge.example/issues/7", "javascript:void(0)"):
        queue.add(open_project(machine.repo), "A task", source=Source(issue=7, url=url))

    assert '<a href="https://forge.example/issues/7" rel="noreferrer">issue 7' in client.get("/tasks/1").text
    assert "javascript:" not in client.get("/tasks/2?since=1").raise_for_status().text


@pytest.mark.parametrize(
    ("blockers", "trend"),
    [
        ([2], None),
        ([0, 0], None),
        ([2, None, 0], "converged"),
        ([3, 2, 1], "converging"),
        ([1, 1], "not converging"),
        ([1, 3, 2], "not converging"),
    ],
)
def test_the_trend_is_that_of_the_blockers_left_by_each_review(blockers, trend):
    assert Grid([Round(number, "", count) for number, count in enumerate(blockers)], []).trend == trend


@pytest.mark.parametrize("path", ["a.py", "a.html", "a.md", "Makefile", "a.unknown"])
def test_highlighting_never_changes_the_text(path):
    lines = ['\ufeffx = """<a href="&amp;">', "", "\tstill inside", '""" # </span>', ""]

    for start in (0, 1):
        shown = [html.unescape(re.sub(r"<[^>]*>", "", line)) for line in highlight(path, lines[start:])]
        assert shown == lines[start:]


def test_a_task_that_waits_for_an_overlap_links_the_other_and_can_be_started_anyway(world, client):
    world.configure("[planner]")
    world.run()
    world.run(code=3)

    page = client.get("/tasks/2")

    assert "Overlaps with task 1 in greeting.txt." in text_of(page)
    for path in ("/", "/tasks", "/tasks/2"):
        assert "task 1 is also to change greeting.txt; you can start it anyway" in text_of(client.get(path)), path
    assert press(client, page, "Start anyway").json()["waiting_for"] is None
