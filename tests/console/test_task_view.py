"""The view of a task that every front end renders."""

import pytest

from orchestrator.core.state_machine import accepts
from orchestrator.domain import events
from orchestrator.domain.reports import CriterionAnswer
from orchestrator.domain.specs import Criterion
from orchestrator.forge_sync import templates
from orchestrator.views.criteria import CriterionRow
from orchestrator.views.task import TaskView
from tests.core.tasks import after, approvable, asking, merging
from tests.core.test_state_machine import history


def event_for(step):
    match step.command:
        case "approve":
            return events.Approved(actor="ann", head=step.head)
        case "resolve":
            return events.Resolved(actor="ann", option=step.option, message="Why not.")
        case "rework":
            return events.Reworked(actor="ann", message="Again.")
    return {"hold": events.Held(), "cancel": events.Cancelled(), "take": events.Taken()}.get(step.command)


def test_the_rules_accept_every_step_that_is_offered():
    tried = set()
    for task in (task for seed in range(40) for _, _, task in history(seed)):
        view = TaskView(task)
        for step in view.next_steps:
            if event := event_for(step):
                tried.add(step.command)
                assert accepts(task, event), (task.phase, step)
        for finding in view.dismissable:
            tried.add("dismiss")
            assert accepts(task, events.Dismissed(finding=finding, message="No.")), (task.phase, finding)
        assert view.suggested or task.is_closed, task.phase

    assert tried == {"approve", "resolve", "rework", "hold", "cancel", "take", "dismiss"}


@pytest.mark.parametrize(
    ("task", "suggested"),
    [
        (approvable(), ["approve", "rework", "cancel"]),
        (approvable(veto_window=60), ["hold", "approve", "rework", "cancel"]),
        (asking(), ["resolve", "take", "resolve"]),
        (merging(), ["resume"]),
        (after(asking(), events.Cancelled()), []),
    ],
)
def test_what_is_suggested(task, suggested):
    assert [step.command for step in TaskView(task).suggested] == suggested


def test_an_agents_question_needs_an_answer_in_words():
    retry, cancel = TaskView(asking()).options

    assert retry.message == "required"
    assert cancel.message == "none"


def test_one_reviewer_who_finds_a_criterion_unmet_outweighs_the_others():
    answers = (
        ("a", CriterionAnswer(met=True, evidence="Looks fine.")),
        ("b", CriterionAnswer(met=False)),
        ("c", CriterionAnswer(met=False, evidence="It fails on 0.")),
    )
    row = CriterionRow(Criterion(id="C1", text="It works"), answers, claim=None)

    assert row.state == "not_met"
    assert row.evidence == "It fails on 0."


def test_a_reviewer_cannot_tick_off_a_manual_criterion():
    task = approvable()
    view = TaskView(task.but(spec=task.spec.but(criteria=(task.spec.criteria[0].but(manual=True),))))

    assert view.criteria[0].state == "manual"
    assert ("yes", "0 of 0 criteria met") in view.checklist


def test_the_status_comment_says_when_feedback_is_being_read():
    task = next(task for seed in range(200) for _, _, task in history(seed) if task.phase == "triage")

    assert templates.status(task).startswith("**Reading your feedback**")
