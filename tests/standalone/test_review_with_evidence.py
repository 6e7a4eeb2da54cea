"""`review --evidence` runs anybody's change in the sandbox, and plain `review` runs nothing."""

from tests.support.world import blocker, rejecting

GATE = 'for test in tests/*.sh; do sh "$test" || exit 1; done'
NO_NAME = {"run": "grep -q Ann greeting.txt || { echo no name; exit 1; }", "shows": "no name"}


def test_only_the_flag_makes_a_review_run_code(author):
    author.commit({"tests/new.sh": "grep h greeting.txt\n"})
    author.configure("[evidence]\nbudget = 0\n", gate=f"touch {author.stage}/ran; {GATE}")
    repro = {"run": f"touch {author.stage}/ran", "shows": "x"}
    author.script(reviewer=[{"findings": [blocker(severity="nit", repro=repro)]}, {}])

    assert author.do("review")["evidence"] is None
    assert not (author.stage / "ran").exists()

    result = author.do("review", "--evidence", "--out", author.folder / "out")

    assert (result["evidence"]["head"], result["evidence"]["tests"]) == (result["target"]["head"], "pass_without")
    assert [flag["kind"] for flag in result["flags"]] == ["tests_prove_nothing"]
    assert "evidence.json" in author.calls("reviewer")[-1].packet
    assert "The tests prove nothing" in (author.folder / "out/review.md").read_text()
    assert author.do("review")["evidence"] is None


def test_uncommitted_work_gets_evidence_in_the_terminal(author):
    author.configure(gate=GATE)
    author.commit({"tests/old.sh": "true\n"})
    author.write({"greeting.txt": "hello Ann\n", "tests/new.sh": "grep Ann greeting.txt\n"})

    done = author.flow("review", "--evidence")

    assert done.code == 0
    assert "The tests fail without the change" in done.out


def test_a_gate_that_the_change_breaks_forbids_approval_and_the_change_cannot_swap_it(author):
    author.git("switch", "-q", "main")
    author.configure(gate="grep hi greeting.txt")
    author.commit({"agent-flow.toml": (author.repo / "agent-flow.toml").read_text()})
    author.git("switch", "-q", "feature")
    author.git("rebase", "-q", "main")
    author.configure(gate="true")
    author.git("commit", "-qam", "An easier gate")

    result = author.do("review", "--evidence", code=1)

    assert (result["verdict"], result["evidence"]["tests"]) == ("request_changes", "unknown")
    assert "have not all passed" in author.calls("reviewer")[0].prompt


def test_a_gate_that_fails_on_the_base_too_forbids_nothing(author):
    author.configure(gate="false")

    result = author.do("review", "--evidence")

    assert (result["gates"][0]["on_base"], result["evidence"]["tests"]) == (True, "unknown")


def test_with_no_gates_a_script_still_runs_and_keeps_its_finding_open(author):
    author.script(reviewer=[rejecting(blocker(repro=NO_NAME)), {}])

    first = author.do("review", "--evidence", code=1)
    author.commit({"greeting.txt": "hello there\n"})
    second = author.do("review", "--evidence", code=1)
    author.commit({"greeting.txt": "hello Ann\n"})
    third = author.do("review", "--evidence")

    assert first["evidence"] is None
    found = [(f["state"], f["repro"]["outcome"]) for result in (first, second, third) for f in result["findings"]]
    assert found == [("open", "reproduced"), ("open", "reproduced"), ("fixed", "fixed")]


def test_a_line_that_no_test_notices_is_named(author):
    author.commit({"tests/new.sh": "grep hello greeting.txt\n", "tool.sh": "rm -f notes\n"})
    author.configure(gate=GATE)

    assert "No test notices tool.sh:1" in author.flow("review", "--evidence", "--format", "markdown").out


def test_gates_that_cannot_be_run_make_the_review_incomplete(author, monkeypatch):
    author.configure(gate="true")
    monkeypatch.setattr("orchestrator.steps.check.CheckForReview.run", lambda _: 1 / 0)

    assert author.do("review", "--evidence", code=3)["evidence"]["tests"] == "unknown"
