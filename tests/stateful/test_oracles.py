"""With a fault put back, a short story that meets it must fail. Otherwise an oracle, or the fault, has gone stale."""

import pytest

from tests.stateful import faults
from tests.stateful.oracles import Broken
from tests.stateful.story import story


def on_the_old_branch(user):
    user.check_out("old")
    user.add("A")
    user.next_run("A", "implementer", "writes a bug")
    user.work()


def a_file_moves_into_a_protected_folder(user):
    user.add("A", file="src/shared.txt")
    user.work()
    user.move_into_deploy()


def a_commit_by_hand(user):
    user.add("A")
    user.work()
    user.commit_on_task("A")


def pruning_in_a_conflict_round(user):
    user.add("A", file="src/shared.txt")
    user.work()
    user.commit_on_base("src/shared.txt")
    user.approve("A")
    user.work_until("A", "implementer")
    user.kill_daemon()
    user.prune()


def a_cancelled_dependency(user):
    user.add("A")
    user.add("B", after="A")
    user.cancel("A")


def a_stash(user):
    user.add("A")
    user.next_run("A", "implementer", "stashes")
    user.work()


def the_base_is_reset(user):
    user.configure(method="merge")
    user.commit_on_base("src/other.txt")
    user.add("A")
    user.work()
    user.drop_last_commit_of_base()


@pytest.mark.parametrize(
    ("fault", "steps", "promise"),
    [
        (faults.rules_of_the_checked_out_branch, on_the_old_branch, "landed a failing tree"),
        (faults.no_check_at_landing, a_file_moves_into_a_protected_folder, "landed on a protected path"),
        (faults.commits_by_hand_dropped, a_commit_by_hand, "landed without somebody's work"),
        (faults.unpinned_objects, pruning_in_a_conflict_round, "cannot be finished"),
        (faults.dependants_wait_for_ever, a_cancelled_dependency, "stuck outside the inbox"),
        (faults.stashes_forgotten, a_stash, "landed without somebody's work"),
        (faults.dropped_commits_come_back, the_base_is_reset, "brought back a dropped commit"),
    ],
)
def test_an_oracle_notices_a_fault_that_is_put_back(monkeypatch, fault, steps, promise):
    fault(monkeypatch)

    with pytest.raises(Broken, match=f"^{promise}"), story() as user:
        steps(user)
