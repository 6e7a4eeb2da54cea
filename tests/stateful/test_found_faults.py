"""Stories that once broke a promise. The oracles judge each as it goes, and again when it ends."""

from tests.stateful.story import story


def test_a_task_that_is_cancelled_while_its_branch_is_checked_out_says_where_its_last_round_is():
    with story() as user:
        user.add("A")
        user.work()
        user.commit_on_task("A")
        user.rework("A")
        user.work()
        user.cancel("A")
