"""Between the gates and the review: when evidence is gathered, and what follows from it."""

from collections.abc import Iterator

from orchestrator.core.tester import usable_tests
from orchestrator.domain.changes import Flag
from orchestrator.domain.evidence import Evidence
from orchestrator.domain.rounds import FailedRound
from orchestrator.domain.runs import Failure
from orchestrator.domain.specs import TaskSpec
from orchestrator.domain.subjects import Subject
from orchestrator.domain.tasks import Task
from orchestrator.domain.text import one_line
from orchestrator.review.thoroughness import review_shortfall


def is_due(subject: Subject) -> bool:
    """Whether the head needs an evidence step."""
    known = subject.current_evidence
    return subject.rules.evidence.has_test_gate and not (known and known.complete and known.tests != "unknown")


def after_edit(task: Task, old: TaskSpec) -> Task:
    """What was said and shown of a criterion does not pass to another that now has its id."""
    texts = {criterion.id: criterion.text for criterion in task.spec.criteria}
    gone = {criterion.id for criterion in old.criteria if texts.get(criterion.id) != criterion.text}
    if (claims := task.claims) and claims.criteria:
        task = task.but(claims=claims.but(criteria=tuple(each for each in claims.criteria if each.id not in gone)))
    if known := task.evidence:
        task = task.but(evidence=known.but(criteria=tuple(each for each in known.criteria if each.id not in gone)))
    return task


def after_failure(subject: Subject, failure: Failure) -> Evidence:
    """A step that fails has shown nothing, for the change or against it."""
    detail = f"the experiments could not be run: {one_line(failure.message, 300)}"
    return subject.current_evidence or Evidence(head=subject.current_change.head, tests_detail=detail)


def reason_to_send_back(subject: Subject, evidence: Evidence) -> FailedRound | None:
    """What the implementer must hear before a review is paid for. It hears it once, and that uses no allowance."""
    if not isinstance(subject, Task) or evidence.tests != "pass_without" or _is_refactor(subject):
        return None
    if _has_been_told(subject) or _was_last_edited_by_hand(subject):
        return None
    return FailedRound(round=subject.round, cause="evidence", detail=evidence.tests_detail)


def _has_been_told(subject: Subject) -> bool:
    return isinstance(subject, Task) and any(failed.cause == "evidence" for failed in subject.failed_rounds)


def _was_last_edited_by_hand(task: Task) -> bool:
    """A person cannot reply `refactor`, and has not asked for an agent to go over their work."""
    return any(edit.new == task.head for edit in task.current_change.by_hand)


def _is_refactor(subject: Subject) -> bool:
    return isinstance(subject, Task) and bool(subject.claims and subject.claims.refactor)


def flags(subject: Subject) -> Iterator[Flag]:
    """Like any flag, each of these forbids an automatic merge. An agent's word that it is a refactor lifts none."""
    evidence = subject.current_evidence
    if evidence and evidence.tests == "pass_without":
        claim = "; the implementer calls it a refactor" if _is_refactor(subject) else ""
        yield Flag(kind="tests_prove_nothing", detail=evidence.tests_detail + claim)
    if evidence and evidence.tests == "none" and _has_been_told(subject):
        yield Flag(kind="tests_prove_nothing", detail="its tests passed without the change, and were then taken out")
    if evidence and evidence.independent == "failed":
        yield Flag(kind="independent_tests_fail", detail=f"{evidence.independent_detail}{_excuses(subject)}")
    if usable_tests(subject) and subject.verdict and not (evidence and evidence.independent):
        yield Flag(kind="independent_tests_not_run", detail="the tester's tests could not be run on this commit")


def _excuses(subject: Subject) -> str:
    """What the reviewers of this commit make of the tester's failing tests, where they have raised no finding."""
    answers = subject.panel.answers if subject.panel and subject.panel.head == subject.head else {}
    said = {key: answer.report.wrong_tests for key, answer in answers.items() if answer.report}
    reasons = [f"; {key} finds the tests wrong: {one_line(text, 500)}" for key, text in said.items() if text]
    return "".join(reasons) or "; no reviewer has said that they are wrong" * (subject.verdict == "approve")


def shortfalls(subject: Subject) -> list[str]:
    """The ways in which the head lacks full evidence, which `evidence.required` asks of an automatic merge."""
    evidence = subject.current_evidence
    if evidence is None:
        return ["no test gate gave evidence"]
    lacks = {
        "no test is known to fail without it": evidence.tests not in ("fail_without", "not_needed"),
        "no test notices some of its lines": bool(evidence.unchecked),
        "the experiments did not all run": not evidence.complete,
    }
    in_review = review_shortfall(subject.panel, subject.spec.judged)
    return [lack for lack, applies in lacks.items() if applies] + ([in_review] if in_review else [])
