"""Several reviewers on one frozen commit, and the verdict that is computed from them."""

import json

import pytest

from tests.support.world import ROOT, blocker, rejecting, until

CRASH = {"exit": 1, "raw": "", "stderr": "boom"}
ONE_ROUND = "[limits]\nrounds = 1"


def test_reviewers_work_at_the_same_time_and_none_sees_anothers_reply(world):
    world.configure(reviewers=("a", "b", "c"))
    world.script(reviewer=[{"wait_for": "go"}])
    child = world.spawn("run", "Improve the greeting")

    until(lambda: len(world.calls("reviewer")) == 3)
    (world.stage / "go").touch()

    assert child.wait() == 0
    assert len({call.context["head"] for call in world.calls("reviewer")}) == 1


def test_one_defect_seen_by_two_is_one_finding_with_both_reviewers_words(world):
    world.configure(ONE_ROUND, reviewers=("a", "b", "c"))
    world.script(
        a=[
            rejecting(
                blocker("The greeting omits the visitor's name.", severity="warning"),
                blocker("Trailing space breaks the parser."),
            )
        ],
        b=[rejecting(blocker("Visitor name is omitted from the greeting text."))],
    )

    task = world.run(code=3)

    merged, alone = task["findings"]
    assert (merged["found_by"], merged["severity"], alone["found_by"]) == (["a", "b"], "blocking", ["a"])
    assert [report["issue"][:7] for report in merged["reports"]] == ["The gre", "Visitor"]
    assert merged["issue"].startswith("Visitor"), "the blocker's words lead"
    assert "a: The greeting omits" in world.flow("show", 1).out
    assert task["verdict"] == "request_changes", "one blocking finding blocks, whoever approves"


def test_one_reviewer_who_still_sees_a_finding_keeps_it_open(world):
    world.configure("[limits]\nrounds = 2", reviewers=("a", "b"))
    moved = {"status": "request_changes", "prior": [{"id": "F1", "state": "moved", "file": "other.txt", "line": 1}]}
    world.script(a=[rejecting(), {}], b=[{}, {"reply": moved}])

    finding = world.run(code=3)["findings"][0]

    assert (finding["state"], finding["file"]) == ("open", "other.txt")


def test_a_failed_reviewer_is_tried_once_more_alone_and_then_the_review_is_incomplete(world):
    world.configure(reviewers=("a", "b"))
    world.script(a=[{"findings": [blocker("Only a saw this.", severity="warning")]}], b=[CRASH, CRASH, {}])

    task = world.run(code=3)

    assert (task["verdict"], task["escalation"]["kind"]) == ("incomplete", "incomplete_review")
    world.do("approve", 1, code=1)
    world.do("resolve", 1, "retry")
    task = world.do("resume", 1)
    assert (task["verdict"], task["round"], len(task["findings"])) == ("approve", 1, 1)
    assert [len(world.calls(who)) for who in ("implementer", "a", "b")] == [1, 1, 3]
    assert not any("Only a saw this." in call.prompt + json.dumps(call.packet) for call in world.calls("b"))


def test_a_failed_reviewer_does_not_hold_up_anothers_blocker_but_forbids_approval_by_dismissal(world):
    world.configure(ONE_ROUND, reviewers=("a", "b"))
    world.script(a=[rejecting()], b=[CRASH])

    assert world.run(code=3)["verdict"] == "request_changes"
    task = world.do("dismiss", 1, "F1", "-m", "Fine.")

    assert (task["verdict"], task["escalation"]["kind"], len(world.calls("b"))) == (
        "incomplete",
        "incomplete_review",
        1,
    )


def test_a_reviewer_that_leaves_files_out_is_asked_again_and_never_counts_as_approving(world):
    world.script(implementer=[{"write": {"a.txt": "a", "b.txt": "b"}}], reviewer=[{"reply": {"coverage": ["a.txt"]}}])

    task = world.run(code=3)

    assert "`coverage` leaves out b.txt" in world.calls("reviewer")[1].prompt
    assert (task["verdict"], task["escalation"]["kind"]) == ("incomplete", "incomplete_review")
    assert "did not cover b.txt" in task["escalation"]["summary"]
    assert len(world.calls("reviewer")) == 6


def test_a_large_diff_is_split_into_groups_that_cover_everything(world):
    files = {f"part{n}/file.txt": f"{n}\n" * lines for n, lines in enumerate((700, 700, 700, 2000))}
    world.script(implementer=[{"write": files}])

    assert world.run()["verdict"] == "approve"

    calls = sorted(world.calls("reviewer"), key=lambda call: call.context["part"])
    assert [len(call.context["files"]) for call in calls] == [2, 1, 1]
    assert [path for call in calls for path in call.context["files"]] == list(files)
    assert "".join(call.packet["part.patch"] for call in calls) == calls[0].packet["diff.patch"]


@pytest.mark.parametrize(
    ("files", "label", "wide"),
    [
        ({"greeting.txt": "x"}, "bug", False),
        ({"greeting.txt": "x"}, "security", True),
        ({f"{n}.txt": "x" for n in range(11)}, "bug", True),
        ({"app/auth/login.py": "x = 1\n"}, "bug", True),
    ],
)
def test_the_default_panel_grows_at_the_thresholds(world, files, label, wide):
    world.configure(reviewers=None)
    world.script(implementer=[{"write": files}])

    world.do("run", "Change it", "--label", label)

    expected = {"general", "correctness", "robustness"} if wide else {"general"}
    assert {call.name for call in world.calls("reviewer")} == expected


@pytest.mark.parametrize(("path", "panel"), [("greeting.txt", {"a"}), ("db/x.txt", {"a", "b"})])
def test_an_explicit_list_is_the_whole_panel_and_may_depend_on_risk(world, path, panel):
    world.configure('[paths]\nmedium = ["db/"]', reviewers=("a", 'name = "b"\nmin_risk = "medium"'))
    world.script(implementer=[{"write": {path: "x"}}])

    world.do("run", "Change it", "--label", "security")

    assert {call.name for call in world.calls("reviewer")} == panel


def test_each_reviewer_gets_its_own_lens_and_a_repository_can_add_one(world):
    world.write({".agent-flow-roles/lenses/tone.md": "## Lens: tone\nIs it polite?"})
    lenses = [path.stem for path in (ROOT / "roles/lenses").iterdir()] + ["tone"]
    world.configure('[review]\nlean = "full"', reviewers=[f'lens = "{lens}"' for lens in lenses])

    world.run()

    assert len(lenses) == 6
    for lens in lenses:
        prompt = world.calls(lens)[0].prompt
        assert (prompt.count("## Lens: "), f"## Lens: {lens}\n" in prompt, "Lean level: full" in prompt) == (
            1,
            True,
            True,
        )


def test_what_a_reviewer_tried_is_shown(world):
    world.script(reviewer=[{"reply": {"tried": ["An empty name: handled on line 1."]}}])

    world.run()

    assert "tried: An empty name" in world.flow("show", 1).out


@pytest.mark.parametrize(
    ("verifier", "rounds", "state"),
    [({"reply": {"status": "refuted"}}, 1, "refuted"), ({}, 2, "fixed"), (CRASH, 2, "fixed")],
    ids=["refuted", "confirmed", "the verifier failed"],
)
def test_a_new_blocker_costs_a_round_unless_a_verifier_refutes_it(world, verifier, rounds, state):
    world.configure("[review]\nverify = true")
    world.script(reviewer=[rejecting(), {}], verifier=[verifier])

    task = world.run()

    assert (task["round"], task["findings"][0]["state"], len(world.calls("verifier"))) == (rounds, state, 1)
    assert ("refuted" in [flag["kind"] for flag in task["flags"]]) == (state == "refuted")
    assert ("dismiss" in task["commands"]) == (state == "refuted")
    assert blocker()["issue"] in world.calls("verifier")[0].prompt


def test_at_critical_risk_the_claims_come_only_after_a_first_verdict(world):
    world.configure('[paths]\ncritical = ["greeting.txt"]')
    world.script(implementer=[{"reply": {"summary": "Trust-me."}}], reviewer=[{"sh": "git log --all"}])

    assert world.run()["verdict"] == "approve"

    first, second = world.calls("reviewer")
    assert "Trust-me." not in first.prompt + json.dumps(first.packet) + first.output
    assert "Trust-me." in second.packet["implementer-r1.json"]
    assert "Your first verdict is recorded" in second.prompt


@pytest.mark.parametrize(
    ("second_pass", "state"),
    [({}, "open"), ({"findings": [blocker(severity="nit")]}, "open"), ({"reply": {"withdrawn": ["P1"]}}, "withdrawn")],
    ids=["passed over", "softened", "withdrawn"],
)
def test_a_first_pass_blocker_stands_unless_the_second_pass_withdraws_it(world, second_pass, state):
    world.configure(ONE_ROUND, reviewers=['name = "general"\ntwo_pass = true'])
    world.script(reviewer=[rejecting(), second_pass])

    task = world.run(code=3 if state == "open" else 0)

    assert [(finding["state"], finding["severity"]) for finding in task["findings"]] == [(state, "blocking")]


def test_a_reviewer_that_fails_after_a_fix_costs_no_round(world):
    world.script(reviewer=[rejecting(), CRASH, {}])

    task = world.run()

    assert (task["round"], task["verdict"]) == (2, "approve")


def test_a_blocker_is_kept_when_the_reviewer_dies_while_being_asked_for_more(world):
    world.configure(ONE_ROUND)
    world.script(reviewer=[rejecting(reply={"coverage": []}), CRASH])

    task = world.run(code=3)

    assert (task["verdict"], len(task["findings"])) == ("request_changes", 1)


def test_the_operator_is_told_when_the_claims_turned_a_reviewer_round(world):
    world.configure(reviewers=['name = "general"\ntwo_pass = true'])
    world.script(reviewer=[{"reply": {"status": "block"}}, {}])

    assert "its first pass said block" in world.run()["flags"][0]["detail"]


def test_a_permission_violation_is_not_put_to_a_verifier(world):
    world.configure(f"{ONE_ROUND}\n[review]\nverify = true")
    world.script(reviewer=[{"reply": {"status": "request_changes", "permission_violations": ["deploy/"]}}])

    assert (world.run(code=3)["findings"][0]["state"], world.calls("verifier")) == ("open", [])
