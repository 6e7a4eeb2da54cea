"""When a change undoes what a person did to it."""

import pytest

from orchestrator.domain.changes import Edit
from orchestrator.review.hand_edits import undone


def change(added=(), removed=()):
    return [Edit("a.py", "modified", added=list(enumerate(added, 1)), removed=list(removed))]


@pytest.mark.parametrize(
    ("before", "after", "now", "detail"),
    [
        (change(), change(["mine"]), change(["other"]), "the change drops what a person wrote"),
        (change(["bad"]), change(), change(["bad"]), "the change brings back what a person removed"),
        (change(), change(removed=["old"]), [], "the change brings back what a person removed"),
    ],
)
def test_undoing_a_persons_edit_is_flagged(before, after, now, detail):
    assert [(flag.file, flag.detail) for flag in undone([(before, after)], now)] == [("a.py", detail)]


def test_reindenting_their_line_and_changing_the_agents_own_are_not():
    by_hand = [(change(["agent"]), change(["agent", "x = 1", "}"]))]

    assert list(undone(by_hand, change(["    x=1", "better"]))) == []


def test_a_person_may_undo_their_own_edit():
    by_hand = [(change(), change(["first"])), (change(["first"]), change(["second"]))]

    assert list(undone(by_hand, change(["second"]))) == []
