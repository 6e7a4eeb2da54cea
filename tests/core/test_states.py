"""A wrong state cannot be built, and a state keeps nothing from the phases before it."""

from typing import get_args

import pytest
from pydantic import ValidationError

from orchestrator.domain import events, states
from orchestrator.domain.approvals import Approval, Operator
from orchestrator.domain.phases import Phase
from orchestrator.domain.runs import Failure
from orchestrator.domain.steps import Work
from orchestrator.domain.tasks import Task
from orchestrator.views.task import TaskView
from tests.core.tasks import HEAD, after, approvable, asking, ended, merging, merging_by_policy


def members(union):
    return get_args(get_args(union)[0])


def test_each_phase_has_one_state():
    assert sorted(state.model_fields["phase"].default for state in members(states.State)) == sorted(get_args(Phase))


@pytest.mark.parametrize("kind", members(Work))
def test_each_kind_of_step_states_its_phase_and_whether_it_is_paid(kind):
    assert isinstance(kind.is_paid, bool)
    assert kind.phases
    assert set(kind.phases) <= set(get_args(Phase))


@pytest.mark.parametrize("missing", ["commit", "approval"])
def test_there_is_no_merging_without_a_checked_commit_and_an_approval(missing):
    with pytest.raises(ValidationError, match=missing):
        states.Merging(**merging().state.model_dump(exclude={missing}))


def test_there_is_no_merging_on_an_approval_of_another_commit():
    with pytest.raises(ValidationError, match="the approval is for other"):
        states.Merging(commit=merging().state.commit, approval=Approval(approver=Operator(name="ann"), head="other"))


@pytest.mark.parametrize(
    ("changes", "problem"),
    [
        ({"change": None}, "the checked commit is not its head"),
        ({"passed_trees": ()}, "has not passed the gates"),
        ({"state": states.Queued()}, "belongs to another phase"),
        ({"state": states.Checking(head="other")}, "the commit to check is not its head"),
        ({"state": merging_by_policy().state}, "has another approval"),
    ],
)
def test_a_task_that_contradicts_its_state_is_refused(changes, problem):
    with pytest.raises(ValidationError, match=problem):
        Task(**dict(merging()) | changes)


def test_an_operator_is_a_person_whatever_their_name():
    assert not merging(actor="merge policy").approval.is_automatic
    assert merging_by_policy().approval.is_automatic
    assert merging_by_policy().approval.by == "merge policy"


def test_a_merge_that_was_held_while_it_waited_for_ci_no_longer_says_that_its_approval_holds():
    waiting = ended(merging(on_forge=True), events.MergeDeferred, reason="The approval holds if CI turns green.")

    task = after(waiting, events.Held(), events.CiEnded(head=HEAD, has_checks=True))

    assert task.phase == "approval"
    assert task.merge_problem is None


def test_a_takeover_that_never_began_is_forgotten_once_the_change_is_accepted():
    taken = after(approvable(), events.Taken(actor="ann"))
    escalated = ended(taken, events.StepFailed, failure=Failure(kind="malformed", message="x"))

    assert after(escalated, events.Resolved(option="retry")).takeover.by == "ann"
    assert after(escalated, events.Resolved(option="accept")).takeover is None


def test_an_escalation_keeps_the_whole_question_and_gives_it_back_with_the_answer():
    question = "Which one?\nSo far:\n" + "\n".join(f"{number}. {'An option. ' * 30}Last." for number in range(9))

    task = asking(question)

    assert task.escalation.question == question
    assert task.escalation.summary == f"The implementer asks: {question}"
    assert "\n" not in TaskView(task).gist
    assert question in after(task, events.Resolved(option="retry", message="The third")).notes[0].answers


def test_a_huge_question_is_shown_whole_but_not_repeated_whole_in_later_prompts():
    task = asking("word " * 40_000 + "Which?")

    assert task.escalation.summary.endswith("Which?")
    assert len(after(task, events.Resolved(option="retry", message="Blue")).notes[0].answers) == 8001


@pytest.mark.parametrize(
    ("task", "words"),
    [(merging().but(pending=()), "no step"), (merging().but(destination="pull_request"), "no pull request")],
)
def test_there_is_no_merging_that_could_not_go_on(task, words):
    with pytest.raises(ValidationError, match=words):
        Task.model_validate(task.model_dump())


def test_a_question_cannot_drive_the_terminal():
    assert asking("\x1b[31mRed\x1b]0;title\x07\r\nor not?").escalation.summary.endswith(
        "Red\\x1b]0;title\\x07\nor not?"
    )
