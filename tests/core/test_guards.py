"""`decide` itself refuses an answer or a merge, from the facts that come with the event."""

import pytest

from orchestrator.core.state_machine import Stale, decide
from orchestrator.domain import events
from orchestrator.domain.approvals import Maintainer
from orchestrator.domain.errors import Refused
from orchestrator.domain.facts import HandbackFacts, PullFacts, StopCommand
from orchestrator.domain.forge import Feedback
from orchestrator.domain.rounds import Handover
from tests.core.tasks import EARLY_REVIEW, HEAD, after, approvable, asking, ended, merging, merging_by_policy

ANN = Maintainer(account="ann", forge="github")
COMMENT = Feedback(keys=("comment 1",), author="bob", text="Why?", where="here")
CLEAR = PullFacts(base_branch="main", approvers=("ann",))
ON_FORGE, ASKING = approvable(on_forge=True), asking()
TAKEN = ended(after(approvable(), events.Taken()), events.HandedOver, work=Handover(base="base", commit=HEAD))
BY_MAINTAINER, BY_POLICY = merging(on_forge=True, maintainer=ANN), merging_by_policy(on_forge=True)
FROM_FORGE = events.Approved(head=HEAD, maintainer=ANN)
RETRY = events.Resolved(option="retry", message="That one", head=HEAD[:6], epoch=ASKING.epoch)
HANDBACK = HandbackFacts(checkout="/checkout", repository="/repository")


@pytest.mark.parametrize(
    ("task", "event", "facts", "words"),
    [
        (ON_FORGE, FROM_FORGE, {"head": HEAD[:6]}, "7 digits"),
        (ON_FORGE, FROM_FORGE, {"review": EARLY_REVIEW}, "came before"),
        (ON_FORGE, FROM_FORGE, {"later_stop": StopCommand(by="bob", verb="hold")}, "bob has said `hold`"),
        (ON_FORGE, events.Approved(head=HEAD), {"has_unshared_commits": True}, "only this clone"),
        (ON_FORGE, events.Reworked(message="x"), {"has_unshared_commits": True}, "only this clone"),
        (ASKING, RETRY, {"message": ""}, "needs a message"),
        (ASKING, RETRY, {"message": " \n\u200b\ufeff"}, "needs a message"),
        (ASKING, RETRY, {"head": "1234"}, "no longer at 1234"),
        (ASKING, RETRY, {"epoch": ASKING.epoch - 1}, "has moved on"),
        (ASKING, RETRY, {"predates_question": True}, "before the present question"),
        (ASKING, events.Cancelled(), {"merging_parts": (2,)}, "Task 2, a part of task 1"),
        (ASKING, events.Held(), {"merging_parts": (2,)}, "Task 2, a part of task 1"),
        (ASKING, events.Scheduled(priority=1, after=()), {"cycle": (2, 1)}, "1 after 2 after 1"),
    ],
)
def test_an_answer_is_refused_for_one_fact_and_taken_without_it(task, event, facts, words):
    assert after(task, event) != task
    with pytest.raises(Refused, match=words):
        decide(task, event.but(**facts))


@pytest.mark.parametrize(
    ("facts", "words"),
    [
        ({"is_behind_its_branch": True}, "Switch back"),
        ({"shares_history": False}, "shares no history"),
        ({"dropped_push": "pushed"}, "The pull request has pushed"),
        ({"missing_commit": "other"}, "git merge other"),
    ],
)
def test_a_handback_that_would_lose_commits_is_refused(facts, words):
    assert after(TAKEN, events.HandedBack(commit="mine", facts=HANDBACK)).phase == "implementing"
    with pytest.raises(Refused, match=words):
        decide(TAKEN, events.HandedBack(commit="mine", facts=HANDBACK.but(**facts)))


def test_no_standing_rule_may_dismiss_a_maintainers_feedback():
    task = after(ON_FORGE, events.FeedbackGiven(items=(COMMENT,)))
    dismissal = events.Dismissed(finding="F1", message="No.")

    assert after(task, dismissal).findings[0].state == "dismissed"
    for by_rule in (dismissal.but(always=True), dismissal.but(rule="R1")):
        with pytest.raises(Refused, match="no rule may cover"):
            decide(task, by_rule)


def test_only_a_request_for_changes_interrupts_an_escalation():
    task = after(
        ended(BY_MAINTAINER, events.MergeDeferred, reason="x"), events.CiEnded(head=HEAD, has_checks=False, overdue="x")
    )

    with pytest.raises(Stale):
        decide(task, events.FeedbackGiven(items=(COMMENT,)))
    assert after(task, events.FeedbackGiven(items=(COMMENT.but(insists=True),))).phase == "triage"


@pytest.mark.parametrize(
    ("facts", "words"),
    [
        ({"has_commits_by_hand": True}, "nobody reviewed"),
        ({"pull": CLEAR.but(base_branch="other")}, "now targets other"),
        ({"pull": CLEAR.but(reason_to_stop="the issue was closed")}, "the issue was closed"),
        ({"pull": CLEAR.but(approvers=("bob",))}, "dismissed or withdrawn"),
        ({"pull": CLEAR.but(new_feedback=(COMMENT.but(insists=True),))}, "feedback from bob"),
        ({"pull": CLEAR.but(approving_reviews=1, required_reviews=2)}, "requires 2 approving reviews, and has 1"),
    ],
)
def test_a_merge_is_refused_for_one_fact_and_allowed_without_it(facts, words):
    assert decide(BY_MAINTAINER, events.AboutToMerge(pull=CLEAR)) == (BY_MAINTAINER, ())
    with pytest.raises(Refused, match=words):
        decide(BY_MAINTAINER, events.AboutToMerge(**facts))


@pytest.mark.parametrize(
    "facts",
    [
        {"still_automatic": False},
        {"requires_evidence": True},
        {"pull": CLEAR.but(is_draft=True)},
        {"pull": CLEAR.but(is_opposed=True)},
        {"pull": CLEAR.but(new_feedback=(COMMENT,))},
    ],
)
def test_the_merge_policy_gives_way_where_a_persons_approval_stands(facts):
    assert after(BY_MAINTAINER, events.AboutToMerge(**facts)).phase == "merging"
    assert after(BY_POLICY, events.AboutToMerge(pull=CLEAR)).phase == "merging"
    with pytest.raises(Refused):
        decide(BY_POLICY, events.AboutToMerge(**facts))


def test_an_operator_with_a_name_like_a_forge_account_needs_no_approval_on_the_forge():
    task = merging(on_forge=True, actor="ann (github)")

    assert after(task, events.AboutToMerge(pull=CLEAR.but(approvers=()))).phase == "merging"


def test_the_facts_stay_out_of_the_log():
    assert FROM_FORGE.but(review=1).model_dump(exclude={"actor", "at"}) == {"head": HEAD, "message": None}


def test_an_answer_holds_while_the_same_question_stands_in_a_later_epoch():
    state = ASKING.state.but(escalation=ASKING.escalation.but(epoch=ASKING.epoch))

    assert after(ASKING.but(state=state, epoch=ASKING.epoch + 1), RETRY.but(message="Blue")).phase == "implementing"
