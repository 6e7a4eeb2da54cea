"""The panel of `review`, what it remembers, and what it prints."""

import json

import pytest
from jsonschema import Draft7Validator

from tests.forges.gitea_server import TOOLS
from tests.support.world import blocker, rejecting, require, until

SECOND = blocker("The second line is never read.", file="notes.txt")


def states(result):
    return [(finding["id"], finding["state"], finding["prior"]) for finding in result["findings"]]


def test_by_default_three_lenses_share_out_the_harnesses_and_their_findings_are_merged(author):
    author.configure(reviewers=None)
    config = (author.repo / "agent-flow.toml").read_text()
    argv = next(line for line in config.splitlines() if line.startswith("argv ="))
    author.write({"agent-flow.toml": f'{config}\n[harnesses.other]\n{argv}\nmodel = "another"'})
    same = {"defect": "missing-name", "symbol": "greeting"}
    author.script(general=[rejecting(blocker(**same))], robustness=[rejecting(blocker("Nobody is addressed.", **same))])

    result = author.do("review", code=1)

    models = {call.name: call.env.get("AGENT_FLOW_MODEL") for call in author.calls()}
    assert models == {"general": None, "correctness": "another", "robustness": None}
    (finding,) = result["findings"]
    assert {report["reviewer"]: report["issue"] for report in finding["reports"]} == {
        "general": "The greeting has no name in it.",
        "robustness": "Nobody is addressed.",
    }


def test_lenses_and_a_focus_choose_the_panel_and_its_emphasis(author):
    result = author.do("review", "the", "locking", "--lens", "adversarial,five-lens")

    assert ([reviewer["name"] for reviewer in result["reviewers"]], result["focus"]) == (
        ["adversarial", "five-lens"],
        "the locking",
    )
    assert all(f"Lens: {call.name[:4]}" in call.prompt and "the locking" in call.prompt for call in author.calls())


def test_the_next_review_is_a_delta_that_marks_each_earlier_finding(author):
    author.commit({"notes.txt": "a\nb\n", "third.txt": "c\n"})
    answers = [
        {"id": "F1", "state": "fixed"},
        {"id": "F2", "state": "moved", "file": "notes.txt", "line": 2},
        {"id": "F3", "state": "still_present"},
    ]
    first = rejecting(blocker(), SECOND, blocker("Too terse.", file="third.txt"))
    author.script(reviewer=[first, {"reply": {"status": "request_changes", "prior": answers}}, {}])
    before = author.do("review", code=1)
    author.commit({"greeting.txt": "hello, you\n"})

    result = author.do("review", code=1)

    assert (result["mode"], result["since"]) == ("delta", before["target"]["head"])
    assert author.calls()[1].context["files"] == ["greeting.txt"]
    assert states(result) == [("F1", "fixed", "fixed"), ("F2", "open", "moved"), ("F3", "open", "still_present")]
    assert (result["findings"][1]["line"], len(result["coverage"]["covered"])) == (2, 3)
    assert before["trace_log"]["context"] == "context: prior=absent rejections=absent rules=0"
    assert author.do("review", "--full", code=1)["mode"] == "full"


def test_asking_again_about_the_same_files_neither_fixes_a_finding_nor_skips_what_was_blocked(author):
    author.script(reviewer=[{"reply": {"status": "block"}}, rejecting(), {"prior": "fixed"}, {"prior": "withdrawn"}])
    author.do("review", code=1)

    assert author.do("review", code=1)["mode"] == "full"
    assert states(author.do("review", code=1)) == [("F1", "open", "still_present")]
    assert states(author.do("review")) == [("F1", "withdrawn", "withdrawn")]


def test_each_target_has_its_own_memory_and_findings_leave_with_their_files(author):
    author.script(reviewer=[rejecting(), rejecting(), {"prior": "still_present"}])
    author.do("review", code=1)
    author.write({"greeting.txt": "yo\n"})
    assert author.do("review", code=1)["round"] == 1

    author.git("commit", "-qam", "Commit it anyway")
    author.write({"other.txt": "two\n"})
    result = author.do("review")

    assert (result["round"], result["mode"], states(result)) == (2, "full", [("F1", "withdrawn", None)])


def test_a_rejected_finding_stays_suppressed_until_there_is_new_evidence(author):
    again = blocker(id="F1", new_evidence="It crashes the mailer too.")
    author.script(reviewer=[rejecting(), rejecting(), rejecting(again)])
    author.do("review", code=1)
    assert author.do("review", "--reject", "2", code=2)["error"]["code"] == "no_such_finding"

    done = author.flow("review", "--reject", "1")

    assert (done.code, "Rejected, and not shown again: F1" in done.out) == (0, True)
    assert "prior=loaded rejections=loaded" in done.out
    assert "F1 [blocking" not in done.out
    assert states(author.do("review", code=1)) == [("F1", "disputed", "still_present")]


@pytest.mark.parametrize(
    ("turn", "why"),
    [
        ({"exit": 1, "raw": "", "stderr": "it broke"}, "it broke"),
        ({"exit": 1, "raw": "", "stderr": "401 OAuth token has expired"}, "token has expired"),
        ({"reply": {"coverage": []}}, ""),
    ],
)
def test_a_reviewer_that_fails_or_skips_a_file_leaves_the_review_incomplete(author, turn, why):
    author.configure(reviewers=("a", "b"))
    author.script(b=[turn])

    result = author.do("review", code=3)

    assert (result["verdict"], result["coverage"]["missing"]) == ("incomplete", ["greeting.txt"])
    assert why in (result["reviewers"][1]["failure"] or "")
    author.script()
    assert author.do("review")["mode"] == "full"


def test_a_review_that_was_killed_is_picked_up_and_not_paid_for_twice(author):
    author.write({"greeting.txt": "yo\n"})
    author.script(reviewer=[{"wait_for": "go"}])
    child = author.spawn("review")
    until(author.calls)
    assert author.do("review", code=2)["error"]["code"] == "already_running"
    child.kill()
    child.wait()
    (author.stage / "go").touch()

    assert author.do("serve", "--until-idle")["tasks"] == []
    assert (author.do("review")["round"], len(author.calls())) == (1, 1)


def test_each_review_has_a_budget_of_its_own_and_counts_against_the_days(author):
    author.configure("[budget]\ntask_usd = 1\nday_usd = 2", harness="prices.run = 1")

    assert [author.do("review")["cost_usd"] for _ in "12"] == [1, 1]
    assert "budget.day_usd" in author.do("review", code=3)["reviewers"][0]["failure"]


def test_a_very_large_change_is_split_with_a_warning_and_nothing_is_skipped(author):
    author.commit({"a/big.txt": "x\n" * 4500, "b/also.txt": "y\n" * 700, "package-lock.json": "{}"})
    author.script(**{"general": [rejecting(blocker(file="a/big.txt"))]})

    done = author.flow("review", "--json")

    coverage = done.json["coverage"]
    assert "very large: 5,202 lines" in done.err
    assert (coverage["groups"], len(coverage["covered"]), coverage["skipped"]) == (3, 3, ["package-lock.json"])
    assert {finding["partial_review"] for finding in done.json["findings"]} == {True}


def test_criteria_come_from_a_specification_in_the_change_and_are_traced_to_lines(author):
    author.commit({"docs/specs/greeting.md": "# Greeting\n## Acceptance criteria\n- It says hello\n- It names you\n"})
    answers = [
        {"id": "C1", "met": True, "file": "./greeting.txt:1"},
        {"id": "C2", "met": False, "file": "greeting.txt", "line": 99},
    ]
    author.script(reviewer=[{"reply": {"status": "request_changes", "criteria": answers}}])

    result = author.do("review", code=1)

    assert [(c["text"], c["met"], c["file"], c["line"]) for c in result["criteria"]] == [
        ("It says hello", True, "greeting.txt", 1),
        ("It names you", False, None, None),
    ]


def test_every_format_tells_the_same_and_an_agents_words_stay_text(author):
    require("the SARIF schema (`make forges`)", (TOOLS / "sarif.json").exists())
    schema = Draft7Validator(json.loads((TOOLS / "sarif.json").read_bytes()))
    hostile = "@all \x1b[2J <img src=x> | [a](0) closes #1"
    author.commit({"a b.txt": "1\n2\n"})
    findings = [blocker(hostile, file="a b.txt", end_line=2, defect="off-by-one"), blocker(file=None, severity="nit")]
    author.script(reviewer=[rejecting(*findings), {"prior": "still_present"}])

    text = author.flow("review", "--out", author.stage / "out")

    files = {path.name: path.read_text() for path in (author.stage / "out").iterdir()}
    assert (text.code, "Verdict: request_changes" in text.out, "\x1b" in text.out) == (1, True, False)
    assert json.loads(files["review.json"])["findings"][0]["issue"] == hostile
    assert "+hello" in files["diff.patch"]
    assert "| F1 | blocking | a b.txt:1 |" in files["review.md"]
    assert not any(word in files["review.md"] for word in ("@all", "<img", "#1", "\x1b"))
    assert author.flow("review", "--format", "markdown").out.startswith("## Verdict: request_changes")
    log, failed = json.loads(files["review.sarif"]), author.flow("review", "--format", "sarif", "--base", "absent").json
    for document in (log, failed):
        schema.validate(document)
    first, second = log["runs"][0]["results"]
    assert (first["ruleId"], first["level"], second["level"]) == ("off-by-one", "error", "note")
    assert first["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "a%20b.txt"},
        "region": {"startLine": 1, "endLine": 2},
    }
    assert ("results" in failed["runs"][0], failed["runs"][0]["invocations"][0]["executionSuccessful"]) == (
        False,
        False,
    )


@pytest.mark.parametrize("command", ["show -- -1", "show 0", "cancel -- -1", "logs -- -1", "add x --after -1"])
def test_no_number_makes_a_review_a_task(machine, command):
    machine.configure(sandbox='backend = "none"')
    machine.write({"greeting.txt": "hello\n"})
    machine.do("review")
    name, *arguments = command.split()

    done = machine.flow(name, "--json", *arguments)

    assert (done.code, done.json["error"]["code"]) == (2, "no_such_task")
