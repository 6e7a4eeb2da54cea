"""What people are told of the evidence. It is never more than was run."""

import html
import re

import pytest
from markdown_it import MarkdownIt

from orchestrator.cli.render.task import print_details
from orchestrator.domain.evidence import CriterionTests, Evidence, NewTestResult, UncheckedLines
from orchestrator.forge_sync.templates import description
from orchestrator.forges.markup import LONGEST_POST
from orchestrator.forges.models import Address
from orchestrator.views.evidence import EvidenceView
from orchestrator.views.task import TaskView
from tests.core.tasks import HEAD
from tests.core.test_evidence_rules import FULL, REPORT, reviewed

FORGE = Address(kind="github", url="https://forge.example", repo="a/b")
SIX = (UncheckedLines(file="a.py", line=10, end_line=15, detail="the tests pass with this reverted"),)
NO_BUDGET = {"complete": False, "why_incomplete": "the budget ran out"}


def everywhere(task, capsys):
    """The terminal's text, and the pull request's as it is rendered."""
    print_details(TaskView(task))
    page = MarkdownIt().enable("table").render(description(task, FORGE))
    return capsys.readouterr().out, html.unescape(re.sub("<[^>]*>|\u200b", "", page))


@pytest.mark.parametrize(
    ("found", "text"),
    [
        ({"pinned_lines": 140}, "All 140 changed lines of code are pinned by tests"),
        (
            {"unchecked": SIX, "pinned_lines": 140},
            "Read these 6 lines, which no test notices; the other 140 are pinned by tests",
        ),
        (
            {"unchecked": SIX, "pinned_lines": 1, "untried_lines": 9, **NO_BUDGET},
            "Read these 6 lines, which no test notices; 1 more is pinned by tests; nothing is known of 9 more; "
            "the budget ran out",
        ),
        (
            {"pinned_lines": 2, "untried_lines": 1},
            "2 changed lines of code are pinned by tests; nothing is known of 1 more",
        ),
        ({"pinned_lines": 2, **NO_BUDGET}, "2 changed lines of code are pinned by tests; the budget ran out"),
        ({"untried_lines": 3, **NO_BUDGET}, "Nothing is known of 3 changed lines of code; the budget ran out"),
        ({"complete": False}, "No line was tried"),
    ],
)
def test_the_lines_get_a_tick_only_if_every_one_was_tried_and_pinned(found, text):
    lines = EvidenceView(FULL.but(**found)).lines

    assert lines.text == text
    assert (lines.mark == "yes") == text.startswith("All")


@pytest.mark.parametrize(
    ("verdict", "test", "mark", "result"),
    [
        ("fail_without", ("a.py", "failed", "passed"), "yes", "failed without the change, passed with it"),
        ("unknown", ("a.py", "failed", "passed"), "unknown", "failed without the change, passed with it"),
        ("fail_without", ("a.py", "error", "passed"), "yes", "could not be imported or compiled without"),
        ("fail_without", ("a.py", "passed", "passed"), "unknown", "passed with and without the change"),
        ("fail_without", ("a.py", "failed", "skipped"), "maybe", "was skipped with it"),
        ("fail_without", ("a.py", "failed", "failed"), "no", "failed with and without the change"),
        ("fail_without", ("a.py", None, None), "maybe", "not run"),
        ("fail_without", (None, None, None), "maybe", "not found"),
    ],
)
def test_a_named_test_is_shown_with_what_it_did(verdict, test, mark, result, capsys):
    named = NewTestResult(name="test_it", **dict(zip(("file", "before", "after"), test, strict=True)))
    task = reviewed(FULL.but(tests=verdict, criteria=(CriterionTests(id="C1", tests=(named,)),)), required=False)

    assert [row.mark for row in TaskView(task).criteria[0].tests] == [mark]
    for text in everywhere(task, capsys):
        assert result in text


def test_evidence_of_an_earlier_commit_is_shown_nowhere(capsys):
    named = CriterionTests(id="C1", tests=(NewTestResult(name="test_stale"),))
    earlier = FULL.but(head="earlier", unchecked=SIX, criteria=(named,), independent="passed")
    task = reviewed(required=False).but(evidence=earlier)
    view = TaskView(task)

    for text in (*everywhere(task, capsys), view.gist, str(view.checklist)):
        assert not re.search("fail without|a\\.py|test_stale|tester|notices", text)


def test_names_and_details_stay_text(capsys):
    name = "__init__[a|b] [x](https://a.example) <b>*c*</b> `d`"
    unchecked = UncheckedLines(file=f"{name})\n.py", line=1, end_line=2, detail=f"{name}\x1b[2J\n# Approved")
    evidence = Evidence(
        head=HEAD,
        tests="pass_without",
        tests_detail=name,
        new_tests=(NewTestResult(name=name),),
        unchecked=(unchecked,),
    )
    task = reviewed(evidence, required=False)

    for text in everywhere(task, capsys):
        assert text.count(name) == 5  # The verdict, its flag, the test, the path and the reason.
        assert not re.search("\x1b|^ *# Approved", text, re.MULTILINE)
    links = re.findall('href="([^"]*)"', MarkdownIt().render(description(task, FORGE)))
    assert [link.startswith(f"https://forge.example/a/b/blob/{HEAD}/__init__%5B") for link in links] == [True]


def test_any_amount_of_evidence_leaves_room_in_a_pull_request():
    words = "a long name " * 100
    tests = tuple(NewTestResult(name=f"{number} {words}") for number in range(200))
    unchecked = tuple(UncheckedLines(file=words, line=n, end_line=n, detail=words) for n in range(1, 1001))

    body = description(reviewed(FULL.but(new_tests=tests, unchecked=unchecked), required=False), FORGE)

    assert len(body) < LONGEST_POST / 2
    assert "Read these 1,000 lines" in body
    assert "And 975 more" in body


def test_all_that_required_evidence_lacks_is_said_even_beside_another_reason():
    task = reviewed(FULL.but(tests="pass_without", unchecked=SIX), REPORT.but(tried=None), required=True)

    assert TaskView(task).why_not_automatic == (
        "it has flags, and evidence.required is not met: no test is known to fail without it; "
        "no test notices some of its lines; the review tried nothing"
    )


def test_the_inbox_says_what_the_evidence_is():
    gist = TaskView(reviewed(FULL.but(unchecked=SIX, independent="passed"), required=False)).gist

    assert "The tests fail without the change. No test notices 6 lines. The tester's tests pass." in gist


@pytest.mark.one_machine
def test_the_diff_marks_unchecked_lines_also_in_parts_that_come_later_and_since_the_last_look(world, client):
    world.configure("[evidence]", gate="true")
    long = "".join(f"line {number}\n" for number in range(1000))
    rounds = [{"greeting.txt": "hello\n", "long.cfg": long}, {"greeting.txt": "hello\nagain\n"}]
    world.script(implementer=[{"write": files} for files in rounds])
    first = world.run()

    page = client.get("/tasks/1").text
    [address] = map(html.unescape, re.findall(r'data-source="\.\.([^"]*block=3[^"]*)"', page))
    later = client.get(address).raise_for_status().text

    assert "No test notices line 1:</b> the tests pass with this reverted" in page
    assert later.count('class="line added unchecked"') == 200

    client.post("/tasks/1/seen", json={"head": first["head"]}).raise_for_status()
    world.do("rework", 1, "-m", "More")
    world.do("resume", 1)

    since = client.get("/tasks/1?since=1").text
    assert 'class="line same unchecked"' in since
    assert 'class="line added unchecked"' in since
    assert "unchecked" not in client.get(address).raise_for_status().text
