"""The ledger: no finding vanishes, and no loop goes on for ever."""

import pytest

from tests.support.world import blocker, rejecting

ROOMY = "[limits]\nrounds = 9"
NAMED = {"defect": "missing-name", "symbol": "greeting"}
LONG = "".join(f"line {n}\n" for n in range(20))


def states(task):
    return {finding["id"]: finding["state"] for finding in task["findings"]}


def test_a_finding_that_the_next_review_passes_over_stays_open_and_blocks(world):
    forgetful = {"reply": {"prior": [{"id": "F1", "state": "fixed"}]}}
    world.script(reviewer=[rejecting(blocker(), blocker("It lacks a full stop.")), forgetful])

    task = world.run(code=3)

    assert "`prior` passes over F2" in world.calls("reviewer")[2].prompt
    assert (states(task)["F2"], task["verdict"]) == ("open", "incomplete")
    assert task["escalation"]["kind"] == "malformed_report"
    assert len(world.calls("implementer")) == 2


def test_a_tree_that_goes_a_b_a_escalates_at_once_with_both_arguments(world):
    world.configure(ROOMY)
    world.script(
        implementer=[{"write": {"greeting.txt": text}} for text in ("hello\n", "good day\n", "hello\n")],
        reviewer=[rejecting(blocker("Too casual.")), rejecting(blocker("Too formal."))],
    )

    escalation = world.escalation()

    assert (escalation["kind"], len(world.calls("reviewer"))) == ("non_converging", 2)
    assert "Seen: Too casual." in escalation["summary"]
    assert "Seen: Too formal." in escalation["summary"]


def test_a_finding_that_survives_two_fix_rounds_escalates_and_keeps_its_severity(world):
    world.configure(ROOMY)
    softened = {"prior": "still_present", "findings": [blocker("Reworded.", severity="nit", **NAMED)]}
    world.script(reviewer=[rejecting(blocker(**NAMED)), softened])

    task = world.run(code=3)

    assert (task["escalation"]["kind"], task["round"]) == ("non_converging", 3)
    assert [(finding["id"], finding["severity"]) for finding in task["findings"]] == [("F1", "blocking")]


def test_a_fix_round_that_neither_changes_nor_disputes_anything_escalates(world):
    world.script(implementer=[{}, {"write": {}}], reviewer=[rejecting()])

    assert world.escalation()["kind"] == "non_converging"
    assert len(world.calls("reviewer")) == 1


DISPUTE = {"write": {}, "reply": {"disputes": [{"finding": "F1", "evidence": "The caller adds the name."}]}}


def test_a_round_that_only_disputes_goes_to_the_reviewers_who_may_withdraw(world):
    world.script(implementer=[{}, DISPUTE], reviewer=[rejecting(), {"prior": "withdrawn"}])

    task = world.run()

    assert (states(task), task["verdict"]) == ({"F1": "withdrawn"}, "approve")
    assert "The caller adds the name." in world.calls("reviewer")[1].prompt


def test_an_upheld_dispute_escalates_with_both_sides_and_dismissal_approves_with_no_agent(world):
    upheld = {
        "prior": [{"id": "F1", "state": "still_present", "evidence": "No caller does."}],
        "status": "request_changes",
    }
    world.script(implementer=[{}, DISPUTE], reviewer=[rejecting(), {"reply": upheld}])

    task = world.run(code=3)

    assert (task["escalation"]["kind"], states(task)) == ("disputed_finding", {"F1": "disputed"})
    assert "implementer: The caller adds the name." in task["escalation"]["summary"]
    assert "general: No caller does." in task["escalation"]["summary"]
    assert world.do("dismiss", 1, "F9", "-m", "x", code=1)["error"]["code"] == "no_such_finding"
    task = world.do("dismiss", 1, "f1", "-m", "Names come later.")
    assert (task["verdict"], task["waiting_for"], task["override"], len(world.calls())) == (
        "approve",
        "approval",
        None,
        4,
    )


@pytest.mark.parametrize("new_evidence", [None, "It now crashes the importer too."])
def test_a_dismissed_finding_that_returns_stays_dismissed_unless_it_names_new_evidence(world, new_evidence):
    again = blocker("Nobody is addressed.", line=11, new_evidence=new_evidence, **NAMED)
    world.script(
        implementer=[{}, {"write": {"greeting.txt": LONG}}],
        reviewer=[rejecting(blocker(**NAMED), reply={"status": "block"}), rejecting(again)],
    )
    world.escalation()
    world.do("dismiss", 1, "F1", "-m", "Names come later.")
    world.do("rework", 1, "-m", "Make it longer.")

    task = world.do("resume", 1, code=3 if new_evidence else 0)

    assert "Names come later." in world.calls("reviewer")[1].prompt
    if new_evidence:
        assert task["escalation"]["kind"] == "disputed_finding"
        assert new_evidence in task["escalation"]["summary"]
    else:
        assert (states(task), task["verdict"]) == ({"F1": "dismissed"}, "approve")


def test_dismissing_the_blockers_does_not_make_up_for_an_unmet_criterion(world):
    world.configure("[limits]\nrounds = 1")
    world.script(reviewer=[rejecting(reply={"criteria": [{"id": "C1", "met": False}]})])
    world.escalation()

    task = world.do("dismiss", 1, "F1", "-m", "No.")

    assert task["verdict"] == "request_changes"
    assert "Still in the way:\n  C1 is not met" in task["escalation"]["summary"]


def test_the_review_covers_base_to_head_however_the_agent_committed(world):
    commits = "; ".join(f"echo {n} > part{n}.txt; git add .; git commit -qm {n}" for n in range(3))
    world.script(implementer=[{"write": {}, "sh": commits}])

    world.run()

    assert world.calls("reviewer")[0].context["files"] == ["part0.txt", "part1.txt", "part2.txt"]


def test_a_weakened_test_is_flagged_to_the_reviewer_and_the_operator(world):
    test = "def test_it():\n    value = f()\n    assert value == 1\n"
    world.commit({"test_it.py": test})
    world.script(implementer=[{"write": {"test_it.py": test.replace("    assert value == 1\n", "")}}])

    task = world.run()

    assert "assertion_removed" in world.calls("reviewer")[0].packet["classification.json"]
    assert (task["risk"], [flag["kind"] for flag in task["flags"]]) == ("medium", ["assertion_removed"])
    assert "Look at\n  test_it.py" in world.flow("show", 1).out


TWO_FILES = {"write": {"greeting.txt": "hello\n", "other.txt": "two\n"}}


def test_a_delta_approval_is_enough_when_the_fix_stayed_in_covered_files(world):
    world.script(implementer=[TWO_FILES, {}], reviewer=[rejecting(), {}])

    world.run()

    first, second = world.calls("reviewer")
    assert (second.context["files"], second.context["since"]) == (["greeting.txt"], first.context["head"])
    assert "-hello\n+hello, round 2" in second.packet["delta.patch"]
    assert "other.txt" in second.packet["diff.patch"]
    assert "other.txt" not in second.packet["delta.patch"]


@pytest.mark.parametrize(
    ("config", "first_review", "fix"),
    [
        ("", rejecting(), {"new.txt": "x\n"}),
        ('[paths]\nmedium = ["greeting.txt"]', rejecting(), {"greeting.txt": "x\n"}),
        ("", rejecting(reply={"coverage": ["greeting.txt"]}), {"greeting.txt": "x\n"}),
    ],
    ids=["a new file", "a risky path", "the last review was partial"],
)
def test_otherwise_one_full_review_confirms_it_at_no_cost_in_rounds(world, config, first_review, fix):
    world.configure(f"{config}\n[limits]\nrounds = 2")
    world.script(
        implementer=[TWO_FILES, {"write": fix}], reviewer=[*[first_review] * (3 if "reply" in first_review else 1), {}]
    )

    task = world.run()

    delta, full = (call for call in world.calls("reviewer") if call.round == 2)
    assert (task["round"], task["verdict"]) == (2, "approve")
    assert delta.context["files"] == list(fix)
    assert (set(full.context["files"]), full.context["since"]) == ({*TWO_FILES["write"], *fix}, None)


def test_a_fix_that_strayed_is_still_confirmed_after_a_later_fix_that_did_not(world):
    world.script(
        implementer=[{}, {"write": {"new.txt": "x\n"}}, {}], reviewer=[rejecting(), rejecting(blocker("Another.")), {}]
    )

    world.run()

    assert [(call.round, call.context["since"] is None) for call in world.calls("reviewer")] == [
        (1, True), (2, False), (3, False), (3, True),
    ]  # fmt: skip


def test_nits_are_kept_and_shown_last_and_never_cause_a_round(world):
    nit = blocker("Could be snappier.", severity="nit")
    world.script(reviewer=[{"findings": [nit], "reply": {"status": "request_changes"}}])

    task = world.run()

    assert (task["round"], task["verdict"], states(task)) == (1, "approve", {"F1": "open"})
    assert "Nits never block" in world.calls("reviewer")[1].prompt


def test_a_sloppy_reviewer_causes_no_escalation_and_no_repair(world):
    text = (
        "Greet\n\nAcceptance criteria:\n1. The greeting says hello to the visitor\n2. Existing files are left unchanged"
    )
    criteria = [
        {"criterion": "existing file was not changed", "met": "true"},
        {"criterion": "Visitors are greeted with 'hello'.", "met": True, "evidence": None},
    ]
    checkout = "/agent-flow/checkout" if world.back_end == "bwrap" else "."
    finding = blocker(severity="BLOCKING", category="impl_error", file=f"{checkout}/greeting.txt", line="1")
    first = {"status": "Request Changes", "round": "1", "criteria": criteria, "coverage": ["./greeting.txt"]}
    second = {
        "status": "APPROVED",
        "criteria": criteria,
        "coverage": ["b/greeting.txt"],
        "prior": None,
        "withdrawn": ["f1: wrong"],
    }
    world.script(reviewer=[{"findings": [finding], "reply": first}, {"reply": second}])

    task = world.run(text)

    assert (task["verdict"], len(world.calls("reviewer"))) == ("approve", 2)
    assert (task["findings"][0]["file"], task["findings"][0]["line"], states(task)) == (
        "greeting.txt",
        1,
        {"F1": "withdrawn"},
    )


def test_a_forgotten_field_costs_one_repair_and_no_round(world):
    world.script(reviewer=[{"reply": {"coverage": None}}, {}])

    assert world.run()["round"] == 1
    assert "`coverage` is missing" in world.calls("reviewer")[1].prompt


def test_a_false_anchor_or_quote_goes_back_once_then_the_finding_stays_unverified(world):
    world.commit({"AGENTS.md": "Greet people by name.\n"})
    quotes = [{"source": "AGENTS.md", "quote": quote} for quote in ("Greet people by name.", "Always be polite.")]
    findings = (blocker("One.", line=40), blocker("Two.", file="ghost.py"), blocker("Three.", rule_refs=quotes))
    world.configure("[limits]\nrounds = 1")
    world.script(reviewer=[rejecting(*findings)])

    task = world.run(code=3)

    _, repair = world.calls("reviewer")
    assert all(
        miss in repair.prompt for miss in ("no line 40", "no file ghost.py", '"Always be polite." is not in AGENTS.md')
    )
    assert [(f["file"], f["line"], f["unverified"], f["state"]) for f in task["findings"]] == [
        ("greeting.txt", None, True, "open"), (None, None, True, "open"), ("greeting.txt", 1, True, "open"),
    ]  # fmt: skip
    assert task["findings"][2]["reports"][0]["rule_refs"] == quotes[:1]


def test_a_finding_may_point_at_code_that_the_change_deleted(world):
    world.script(implementer=[{"sh": "rm -f other.txt"}], reviewer=[rejecting(blocker(file="other.txt")), {}])

    assert world.run()["findings"][0]["unverified"] is False


def test_approving_a_new_dependency_without_flagging_it_is_malformed(world):
    flags = [
        {"reply": {"risk_review_flags": entries}}
        for entries in ([], ["new: something-else"], ["New dependency: Left_Pad"])
    ]
    world.script(implementer=[{"write": {"requirements.txt": "left-pad==1.0\n"}}], reviewer=flags)

    task = world.run()

    assert (task["verdict"], task["risk"], len(world.calls("reviewer"))) == ("approve", "medium", 3)
    assert "does not name the new left-pad" in world.calls("reviewer")[1].prompt


def test_dismissal_cannot_approve_a_file_that_nobody_read(world):
    world.configure("[limits]\nrounds = 2")
    partial = rejecting(reply={"coverage": ["greeting.txt"]})
    world.script(implementer=[TWO_FILES, {}], reviewer=[*[partial] * 3, {"prior": "still_present"}, {}])
    world.escalation()

    task = world.do("dismiss", 1, "F1", "-m", "Fine.")

    assert (task["verdict"], task["escalation"]["kind"]) == ("incomplete", "incomplete_review")
    world.do("resolve", 1, "retry")
    assert world.do("resume", 1)["verdict"] == "approve"
    assert world.calls("reviewer")[-1].context["files"] == ["greeting.txt", "other.txt"]


@pytest.mark.parametrize(
    "first", [rejecting(reply={"coverage": []}), rejecting(blocker(line=999))], ids=["gap", "slip"]
)
@pytest.mark.parametrize(("second", "state"), [({}, "open"), ({"reply": {"withdrawn": ["P1"]}}, "withdrawn")])
def test_a_blocker_does_not_vanish_when_its_reply_is_sent_back(world, first, second, state):
    world.configure("[limits]\nrounds = 1")
    world.script(reviewer=[first, second])

    assert states(world.run(code=3 if state == "open" else 0)) == {"F1": state}
    assert "P1 (The greeting has no name" in world.calls("reviewer")[1].prompt


def test_a_corrected_anchor_replaces_the_false_one(world):
    world.configure("[limits]\nrounds = 1")
    world.script(reviewer=[rejecting(blocker(file="ghost.txt")), rejecting()])

    assert [(f["file"], f["unverified"]) for f in world.run(code=3)["findings"]] == [("greeting.txt", False)]


@pytest.mark.parametrize(
    ("first", "again", "expected"),
    [
        (blocker(severity="nit", **NAMED), blocker("It reaches a shell.", **NAMED), {"F1": "dismissed", "F2": "open"}),
        (blocker(severity="nit"), blocker("Other words.", severity="nit", id="F1"), {"F1": "dismissed"}),
        (blocker(), blocker("Other words.", id="F1", new_evidence="A crash."), {"F1": "disputed"}),
    ],
    ids=["a nit cannot swallow a blocker", "by id", "by id with new evidence"],
)
def test_what_a_dismissal_covers(world, first, again, expected):
    world.configure("[limits]\nrounds = 1")
    world.script(reviewer=[{"findings": [first]}, {"findings": [again]}])
    world.flow("run", "Improve the greeting")
    world.do("dismiss", 1, "F1", "-m", "No.")
    world.do("rework", 1, "-m", "Again.")

    task = world.flow("resume", 1, "--json").json

    assert states(task) == expected
    assert ("raised_again" in [flag["kind"] for flag in task["flags"]]) == (expected == {"F1": "dismissed"})


def test_an_id_tells_apart_two_findings_of_one_class_in_one_symbol(world):
    world.configure("[limits]\nrounds = 2")
    prior = [{"id": "F1", "state": "fixed"}, {"id": "F2", "state": "still_present"}]
    first = rejecting(blocker("One.", **NAMED), blocker("Two.", **NAMED))
    world.script(reviewer=[first, rejecting(blocker("Again.", id="F2", **NAMED), reply={"prior": prior})])

    assert states(world.run(code=3)) == {"F1": "fixed", "F2": "open"}


def test_a_dependency_from_a_rejected_round_must_still_be_flagged_and_the_flag_is_kept(world):
    flagged = {"reply": {"risk_review_flags": ["left-pad is new"]}}
    first = {"write": {"requirements.txt": "left-pad\n", "greeting.txt": "x\n"}}
    world.script(implementer=[first, {}], reviewer=[rejecting(), {}, flagged, {}])
    world.run()
    world.do("rework", 1, "-m", "Again.")

    task = world.do("resume", 1)

    assert [call.round for call in world.calls("reviewer")] == [1, 2, 2, 3]
    assert "general: left-pad is new" in [flag["detail"] for flag in task["flags"]]
