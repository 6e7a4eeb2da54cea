"""What evidence an automatic merge needs."""

import pytest

from orchestrator.core.auto_merge import needs_a_person
from orchestrator.core.state_machine import decide
from orchestrator.core.transitions import run_gates
from orchestrator.domain import events
from orchestrator.domain.changes import GateResult
from orchestrator.domain.evidence import CriterionTests, Evidence, NewTestResult, UncheckedLines
from orchestrator.domain.panels import Answer, EvidenceRules, Rules
from orchestrator.domain.reports import CriterionAnswer, CriterionClaim, ReviewerReport
from tests.core.tasks import HEAD, ended, implemented

FULL = Evidence(head=HEAD, tests="fail_without", complete=True)
SHOWN = CriterionAnswer(id="C1", met=True, evidence="a:1 does it")
REPORT = ReviewerReport(status="approved", round=1, summary="Fine.", findings=(), criteria=(SHOWN,), tried=("0: fine",))


def reviewed(evidence=FULL, report=REPORT, *, required):
    rules = Rules(veto_window=60, evidence=EvidenceRules(has_test_gate=evidence is not None, required=required))
    gates = (GateResult(name="tests", outcome="passed"),)
    task = ended(implemented(refactor=True), events.Checked, gates=gates, rules=rules)
    task = ended(task, events.EvidenceGathered, evidence=evidence) if evidence else task
    return ended(task, events.Reviewed, answer=Answer(report=report))


@pytest.mark.parametrize("tests", ["fail_without", "not_needed"])
def test_full_evidence_lets_a_change_merge_by_itself(tests):
    assert reviewed(FULL.but(tests=tests), required=True).phase == "veto"


@pytest.mark.parametrize("evidence", [FULL.but(tests="pass_without"), FULL.but(independent="failed")])
def test_a_flag_from_the_evidence_forbids_it_even_if_none_is_required(evidence):
    assert reviewed(evidence, required=False).phase == "approval"


@pytest.mark.parametrize(
    ("evidence", "report", "reason"),
    [
        (None, REPORT, "no test gate"),
        (FULL.but(tests="none"), REPORT, "no test is known to fail"),
        (FULL.but(tests="unknown"), REPORT, "no test is known to fail"),
        (FULL.but(complete=False), REPORT, "did not all run"),
        (FULL.but(unchecked=(UncheckedLines(file="a", line=1, end_line=1, detail=""),)), REPORT, "some of its lines"),
        (FULL, REPORT.but(criteria=(SHOWN.but(evidence=" "),)), "no evidence for a criterion"),
        (FULL, REPORT.but(tried=None), "tried nothing"),
    ],
)
def test_anything_less_forbids_it_only_if_evidence_is_required(evidence, report, reason):
    task = reviewed(evidence, report, required=True)

    assert task.phase == "approval"
    assert reason in needs_a_person(task)
    assert reviewed(evidence, report, required=False).phase == "veto"


def test_requiring_evidence_during_the_veto_window_stops_a_merge_that_lacks_it():
    task = reviewed(FULL.but(tests="none"), required=False)

    task = ended(task, events.VetoLapsed, still_automatic=True, requires_evidence=True)

    assert task.phase == "approval"
    assert "evidence.required" in needs_a_person(task)


def test_evidence_is_gathered_again_for_the_same_commit_if_the_gates_have_changed():
    task = run_gates(reviewed(required=False))

    def next_step(rules):
        return ended(task, events.Checked, gates=task.gates, rules=rules).pending[0].work.kind

    assert next_step(task.rules) == "review"
    assert next_step(task.rules.but(gates="others")) == "evidence"


def test_the_tests_named_for_a_criterion_do_not_pass_to_the_one_that_replaces_it():
    named = CriterionTests(id="C1", tests=(NewTestResult(name="test_a"),))
    task = reviewed(FULL.but(criteria=(named,)), required=False)
    task = task.but(claims=task.claims.but(criteria=(CriterionClaim(id="C1", tests=("test_a",)),)))
    other = task.spec.criteria[0].but(text="Something else", manual=True)

    task, _ = decide(task, events.Edited(spec=task.spec.but(criteria=(other,))))

    assert task.claims.criteria == ()
    assert task.evidence.criteria == ()
