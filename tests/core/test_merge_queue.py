"""What a conflict costs, and when a merge that had begun can be stopped again."""

import pytest

from orchestrator.core.merging import FREE_REPAIRS
from orchestrator.core.state_machine import Stale, accepts
from orchestrator.domain import events
from orchestrator.domain.landing import Landing, QueuePlace
from tests.core.tasks import HEAD, after, ended, merging


def began(task):
    return events.MergeBegan(step=task.pending[0].key, landing=Landing(change=task.change.but(head="merged")))


@pytest.mark.parametrize(("with_sibling", "so_far", "repairs"), [(True, 0, 0), (False, 0, 1), (True, FREE_REPAIRS, 1)])
def test_a_conflict_with_another_task_uses_no_allowance_but_not_for_ever(with_sibling, so_far, repairs):
    task = merging().but(queue_place=QueuePlace(since=0, free_repairs=so_far))

    task = ended(task, events.MergeBounced, onto="newer", conflicts=("a",), with_sibling=with_sibling)

    assert (task.phase, task.repairs) == ("implementing", repairs)


def test_a_merge_that_did_not_move_the_base_can_be_stopped_again():
    begun = after(merging(), began(merging()))

    assert not accepts(begun, events.Cancelled())
    assert accepts(after(begun, events.MergeAborted(step=begun.pending[0].key)), events.Cancelled())


def test_a_step_that_was_stopped_cannot_begin_on_a_later_approval():
    approved_again = after(merging(), events.Held(), events.Approved(head=HEAD))

    with pytest.raises(Stale):
        after(approved_again, began(merging()))
