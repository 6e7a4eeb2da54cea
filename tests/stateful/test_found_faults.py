"""Stories that once broke a promise. The oracles judge each as it goes, and again when it ends."""

from tests.forges.gitea_server import TOOLS
from tests.stateful.story import story
from tests.support.world import require


def test_a_task_that_is_cancelled_while_its_branch_is_checked_out_says_where_its_last_round_is():
    with story() as user:
        user.add("A")
        user.work()
        user.commit_on_task("A")
        user.rework("A")
        user.work()
        user.cancel("A")


def test_our_own_push_is_not_taken_for_a_strangers_when_a_kill_kept_its_pull_request_from_being_recorded():
    require("GitHub's schema (`make forges`)", (TOOLS / "rest.json").exists())
    with story(on_forge=True) as user:
        user.add("A")
        assert user.work_until("A", "pushed")
        user.kill_daemon()
        user.commit_on_base("src/other.txt")
        assert user.rebase_task("A")
        assert user.take("A")


def test_the_advice_of_handback_leads_on_after_a_pushed_commit_was_amended():
    require("GitHub's schema (`make forges`)", (TOOLS / "rest.json").exists())
    with story(on_forge=True) as user:
        user.add("A")
        user.work()
        user.take("A")
        assert user.commit_on_task("A", amend=True)
        assert not user.handback("A")
