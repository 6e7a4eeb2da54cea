"""What a finding's scripts mean for the finding and for the round."""

import pytest

from orchestrator.domain import events
from orchestrator.domain.changes import GateResult
from orchestrator.domain.findings import Observation
from orchestrator.domain.panels import Answer, EvidenceRules, Reviewer, Rules
from orchestrator.domain.reports import Dispute, ImplementerReport, PriorAnswer, Repro, ReviewerReport
from orchestrator.domain.repro import ScriptResult, ScriptRun
from orchestrator.domain.runs import Failure
from orchestrator.review import scripts
from tests.core.tasks import after, ended, implemented

RULES = Rules(rounds=9, evidence=EvidenceRules(enabled=True))
PAIR = RULES.but(reviewers=(Reviewer(name="general"), Reviewer(name="other")))
PASSED = (GateResult(name="tests", outcome="passed"),)


def pending(task):
    return [step.work.kind for step in task.pending]


def outcomes(task):
    return [script.outcome for script in task.findings[0].scripts]


def reviewed(task, *, raises=None, prior=None):
    """Each reviewer raises one defect, of this severity and with a script of its own, or answers about F1."""
    for step in task.pending:
        name = step.work.assignment.reviewer
        said = prior[name] if isinstance(prior, dict) else prior
        facts = {"category": "IMPL_ERROR", "issue": "Wrong.", "evidence": "x", "reviewer": name, "round": task.round}
        seen = [Observation(severity=raises, repro=Repro(run=name, shows="x"), **facts)] if raises else []
        report = ReviewerReport(
            status="request_changes" if raises or said == "still_present" else "approved",
            round=task.round,
            summary="x",
            findings=(),
            criteria=(),
            prior=[PriorAnswer(id="F1", state=said)] if said else [],
        )
        task = after(task, events.Reviewed(step=step.key, answer=Answer(report=report, observations=seen)))
    return task


def ran(task, *shown):
    results = [
        ScriptResult(finding=finding.id, position=position, run=ScriptRun(shows_defect=shows, detail="x"))
        for (finding, position), shows in zip(scripts.due(task.findings, task.round), shown, strict=True)
    ]
    return ended(task, events.ScriptsRan, results=results)


def raised(*shown, rules=RULES, severity="blocking"):
    task = ended(implemented(), events.Checked, gates=PASSED, rules=rules)
    return ran(reviewed(task, raises=severity), *shown)


def next_commit(task, *, disputes=False, rules=None):
    claims = ImplementerReport(
        status="ready_for_review", summary="x", disputes=[Dispute(finding="F1", evidence="No.")] * disputes
    )
    change = task.change.but(head=f"head-{task.round}", tree=f"tree-{task.round}")
    task = ended(task, events.Implemented, report=claims, change=change, rules=task.rules)
    return ended(task, events.Checked, gates=PASSED, rules=rules or task.rules)


def test_a_script_that_never_passes_ends_in_a_question_with_no_further_review():
    task = raised(True)
    for _ in range(RULES.repairs):
        task = ran(next_commit(task), True)

    assert task.escalation.kind == "max_rounds"
    assert "F1" in task.escalation.summary
    assert task.panel.round == 1


def test_dismissing_the_finding_gets_the_unreviewed_head_a_review_and_no_approval():
    task = ran(next_commit(raised(True, rules=RULES.but(repairs=1))), True)

    task = after(task, events.Dismissed(actor="ann", finding="F1", message="A wrong script."))

    assert (pending(task), task.verdict) == (["review"], None)


@pytest.mark.parametrize(
    ("prior", "state", "verdict"),
    [
        ("fixed", "open", "request_changes"),
        (None, "disputed", "request_changes"),
        ("withdrawn", "withdrawn", "approve"),
    ],
)
def test_a_dispute_reaches_the_reviewer_who_can_withdraw_the_script_but_not_call_it_fixed(prior, state, verdict):
    task = reviewed(ran(next_commit(raised(True), disputes=True), True), prior=prior)

    assert (task.findings[0].state, task.verdict) == (state, verdict)


def test_a_script_that_stops_reproducing_leaves_the_closing_to_a_reviewer():
    task = ran(next_commit(raised(True)), False)

    assert (outcomes(task), task.findings[0].state) == (["fixed"], "open")
    assert reviewed(task, prior="still_present").verdict == "request_changes"
    assert reviewed(task, prior="fixed").verdict == "approve"


def test_a_script_that_never_reproduced_drops_nothing_and_is_never_fixed():
    task = raised(False)

    assert task.verdict == "request_changes"
    assert outcomes(ran(next_commit(task), False)) == ["not_reproduced"]


@pytest.mark.parametrize("has_crashed", [False, True])
def test_a_run_with_no_result_fixes_nothing(has_crashed):
    task = next_commit(raised(True))
    task = (
        ended(task, events.StepFailed, failure=Failure(kind="crash", message="x")) if has_crashed else ran(task, None)
    )

    assert outcomes(task) == ["reproduced"]
    assert reviewed(task, prior="fixed").findings[0].is_open


def test_only_a_finding_that_does_not_reproduce_goes_to_a_verifier():
    assert pending(raised(True, rules=RULES.but(verify=True))) == ["implement"]
    assert pending(raised(False, rules=RULES.but(verify=True))) == ["verify"]


def test_every_script_of_a_merged_finding_must_pass():
    task = ran(next_commit(raised(True, True, rules=PAIR)), False, True)

    assert outcomes(task) == ["fixed", "reproduced"]
    assert pending(task) == ["implement"]


def test_a_reviewer_withdraws_only_its_own_script():
    task = ran(next_commit(raised(True, True, rules=PAIR), disputes=True), False, True)

    assert reviewed(task, prior={"general": "withdrawn", "other": "fixed"}).findings[0].is_open
    assert reviewed(task, prior={"general": "fixed", "other": "withdrawn"}).findings[0].state == "fixed"


def test_a_warning_that_reproduces_stays_open_and_blocks_nothing():
    task = reviewed(ran(next_commit(raised(True, severity="warning")), True), prior="fixed")

    assert (task.findings[0].state, task.verdict) == ("open", "approve")


def test_a_fixed_finding_is_reopened_when_its_script_fails_again():
    task = reviewed(ran(next_commit(raised(True)), False), prior="fixed")
    task = after(task, events.Reworked(actor="ann", message="More."))

    task = ran(next_commit(task), True)

    assert (task.findings[0].state, pending(task)) == ("open", ["implement"])


def test_an_old_outcome_holds_nothing_once_scripts_are_switched_off():
    task = next_commit(raised(True), rules=Rules())

    assert outcomes(task) == [None]
    assert reviewed(task, prior="fixed").verdict == "approve"
