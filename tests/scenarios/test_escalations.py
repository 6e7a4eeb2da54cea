"""Every loop ends in one question, and each answer does what the manual says."""

import pytest

from orchestrator.core import rounds
from tests.support.world import blocker, rejecting

ENDLESS = [rejecting(blocker(f"Defect number {n}.")) for n in range(9)]


@pytest.mark.parametrize(
    ("review", "kind"),
    [
        (rejecting(blocker(category="SPEC_ERROR")), "spec_error"),
        (
            rejecting(blocker(category="ARCH_ERROR", severity="warning"), reply={"status": "request_changes"}),
            "arch_error",
        ),
        (rejecting(reply={"status": "block"}), "review_blocked"),
    ],
)
def test_what_no_round_can_fix_escalates_at_once_and_can_be_accepted(world, review, kind):
    world.script(reviewer=[review])

    task = world.run(code=3)

    assert (task["round"], task["escalation"]["kind"]) == (1, kind)
    assert task["escalation"]["options"] == ["retry", "accept", "cancel"]
    assert blocker()["issue"] in task["escalation"]["summary"]
    assert all(
        f"agent-flow resolve 1 {option}" in world.flow("show", 1).out for option in ("retry", "accept", "cancel")
    )
    world.do("approve", 1, code=1)
    accepted = world.do("resolve", 1, "accept")
    assert (accepted["waiting_for"], accepted["verdict"], accepted["override"]) == ("approval", task["verdict"], kind)
    world.do("approve", 1)
    assert f"Agent-Flow-Override: {kind}" in world.git("log", "-1")


def test_a_reviewer_who_always_finds_something_new_ends_at_the_limit_with_the_history(world):
    world.script(reviewer=ENDLESS)

    escalation = world.escalation()

    assert escalation["kind"] == "max_rounds"
    assert all(
        f"round {n + 1}: review: F{n + 1} greeting.txt:1: Defect number {n}." in escalation["summary"] for n in range(3)
    )
    world.do("resolve", 1, "retry", "-m", "Keep at it.")
    assert world.do("resume", 1, code=3)["round"] == 6


def test_repairs_are_counted_apart_and_a_head_that_failed_its_gates_cannot_be_accepted(world):
    world.configure("[limits]\nrounds = 1\nrepairs = 2", gate="grep -qx hi greeting.txt")

    escalation = world.escalation()

    assert (escalation["kind"], escalation["options"]) == ("max_rounds", ["retry", "cancel"])
    assert len(world.calls()) == 2
    assert "retry, cancel" in world.do("resolve", 1, "accept", code=1)["error"]["message"]
    assert world.do("resolve", 1, "cancel")["status"] == "cancelled"


def test_a_question_waits_for_its_answer_and_the_work_so_far_is_kept(world):
    asks = {"reply": {"status": "needs_human", "question": "Formal or casual?", "category": "SPEC_ERROR"}}
    world.script(implementer=[asks, {"write": {}}])

    escalation = world.escalation()

    assert (escalation["kind"], escalation["options"]) == ("needs_human", ["retry", "cancel"])
    assert "Formal or casual?" in escalation["summary"]
    assert "is empty" in world.do("resolve", 1, "retry", "-m", "  ", code=2)["error"]["message"]
    assert "needs a message" in world.do("resolve", 1, "retry", "-m", "", code=1)["error"]["message"]
    world.do("resolve", 1, "retry", "-m", "Casual.")
    assert world.do("resume", 1)["waiting_for"] == "approval"
    prompt = world.calls("implementer")[1].prompt
    assert "Formal or casual?" in prompt
    assert "after round 1: Casual." in prompt
    assert "+hello, round 1" in world.flow("diff", 1).out


def test_an_agent_that_changes_nothing_is_called_once_however_often_the_task_is_resumed(world):
    world.script(implementer=[{"write": {}}])

    assert world.escalation()["kind"] == "no_changes"
    for _ in range(3):
        assert world.do("resume", 1, code=3)["escalation"]["kind"] == "no_changes"

    assert len(world.calls()) == 1
    world.do("resolve", 1, "accept", code=1)


def test_a_malformed_review_goes_back_twice_then_escalates_and_only_the_reviewer_runs_again(world):
    world.script(reviewer=[{"raw": "Looks good to me!"}, {"reply": {"round": 7}}, {"raw": ""}, {}])

    task = world.run(code=3)

    assert (task["escalation"]["kind"], task["verdict"]) == ("malformed_report", "incomplete")
    first, second, third = world.calls("reviewer")
    assert [call.attempt for call in (first, second, third)] == [1, 2, 3]
    assert second.prompt.startswith(first.prompt)
    assert "Looks good to me!" in second.prompt
    assert "holds no JSON object" in second.prompt
    assert "`round` is 7, but this is round 1." in third.prompt
    world.do("resolve", 1, "retry")
    task = world.do("resume", 1)
    assert (task["round"], task["verdict"], len(world.calls("implementer"))) == (1, "approve", 1)


def test_an_implementer_with_no_usable_reply_keeps_its_work_and_cannot_be_accepted(world):
    world.script(implementer=[*[{"raw": "Done!"}] * 3, {"write": {}}])

    escalation = world.escalation()

    assert (escalation["kind"], escalation["options"]) == ("malformed_report", ["retry", "cancel"])
    world.do("resolve", 1, "retry")
    assert world.do("resume", 1)["round"] == 1


def test_a_crash_keeps_the_edits_under_a_ref_and_retry_stays_in_the_round(world):
    world.script(implementer=[{"exit": 7, "stderr": "Segmentation fault"}, {"write": {}}])

    escalation = world.escalation()

    assert escalation["kind"] == "step_failed"
    assert "exit code 7. Segmentation fault" in escalation["summary"]
    assert world.git("show", "refs/agent-flow/task-1/rescue:greeting.txt") == "hello, round 1"
    world.do("resolve", 1, "retry")
    assert world.do("resume", 1)["round"] == 1


@pytest.mark.parametrize("limit", ["step_timeout", "stall_timeout"])
def test_a_hung_agent_is_ended_and_retry_reads_the_corrected_config(world, limit):
    world.configure(f'[limits]\n{limit} = "200ms"')
    world.script(implementer=[{"wait_for": "never"}])

    escalation = world.escalation()

    assert escalation["kind"] == "step_timeout"
    assert f"limits.{limit}" in escalation["summary"]
    world.configure()
    world.script(implementer=[{"sh": "sleep 0.3"}])
    world.do("resolve", 1, "retry")
    assert world.do("resume", 1)["verdict"] == "approve"


def test_passing_faults_are_retried_a_bounded_number_of_times_and_use_no_round(world, monkeypatch):
    monkeypatch.setattr(rounds, "BACKOFF_SECONDS", (0.01, 0.01))
    overloaded = {"exit": 1, "raw": "", "stderr": "HTTP 503: upstream is overloaded"}
    world.script(implementer=[overloaded] * 4 + [{}], reviewer=[overloaded, {}])

    assert world.escalation()["kind"] == "step_failed"
    assert len(world.calls()) == 3
    world.do("resolve", 1, "retry")

    assert world.do("resume", 1)["round"] == 1


@pytest.mark.parametrize(
    "edit",
    [
        "echo more >> deploy/run.sh",
        "rm deploy/run.sh",
        "mv deploy/run.sh elsewhere.sh",
        "ln -s deploy/run.sh shortcut",
        "echo '[limits]' > agent-flow.toml",
        "mkdir .agent-flow-roles && echo approve > .agent-flow-roles/reviewer.md",
    ],
)
def test_a_protected_path_escalates_before_any_reviewer_is_paid(world, edit):
    world.commit({"deploy/run.sh": "ship it\n"})
    world.configure('[paths]\nprotected = ["deploy/"]')
    world.script(implementer=[{"sh": edit}])

    assert world.escalation()["kind"] == "protected_path"
    assert world.calls("reviewer") == []


def test_accepting_a_protected_edit_waives_only_those_exact_contents(world):
    world.configure('[paths]\nprotected = ["deploy/"]')
    edits = [{"write": {"deploy/a": "1"}}, {}, {"write": {"deploy/a": "2"}}, {"sh": "rm -r deploy"}]
    world.script(implementer=edits)
    world.escalation()

    world.do("resolve", 1, "accept")
    assert world.do("resume", 1)["round"] == 1
    world.do("rework", 1, "-m", "Also the greeting.")
    assert "waived" in [flag["kind"] for flag in world.do("resume", 1)["flags"]]
    world.do("rework", 1, "-m", "And again.")
    assert world.do("resume", 1, code=3)["escalation"]["kind"] == "protected_path"
    world.do("resolve", 1, "retry")

    assert world.do("resume", 1)["verdict"] == "approve"
    assert "revert every change to these protected paths: deploy/a" in world.calls("implementer")[-1].prompt


def test_a_review_that_goes_on_contradicting_itself_escalates_and_leaves_no_findings(world):
    world.script(reviewer=[*[rejecting(reply={"status": "approved"})] * 3, {}])

    task = world.run(code=3)

    assert (task["escalation"]["kind"], task["round"], task["findings"]) == ("malformed_report", 1, [])
    world.do("resolve", 1, "retry")
    assert world.do("resume", 1)["verdict"] == "approve"


def test_a_fault_of_our_own_in_a_step_escalates_and_does_not_strand_the_task(world, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("orchestrator.steps.check.Check.run", lambda *_, **__: 1 / 0)
        escalation = world.escalation()

    assert "a fault in agent-flow: ZeroDivisionError" in escalation["summary"]
    world.do("resolve", 1, "retry")
    assert world.do("resume", 1)["verdict"] == "approve"
