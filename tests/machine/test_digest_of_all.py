"""Notifications under `serve --all`, while something on the machine is wrong."""

import pytest

from orchestrator.bootstrap import open_listed, open_project
from orchestrator.domain.notifications import Notice
from orchestrator.notify.shared_digest import SharedDigest
from orchestrator.notify.wording import compose, digest_of_all
from orchestrator.project.machine_daemon import MachineDaemonStatus

DIGEST = Notice(key="digest", kind="digest", at=0)


def test_the_digest_says_which_repository_is_not_served(several):
    several.make("shop", "blog")
    status = MachineDaemonStatus()

    with status.acquire(lambda: None):
        status.publish({"blog": "Its key is missing."})
        digest = digest_of_all(compose(open_project(several.folder / "shop"), DIGEST), SharedDigest(open_listed))

    assert "blog:\nNot served: Its key is missing.\nLast 24 hours" in digest.text
    assert "shop:\nLast 24 hours" in digest.text


@pytest.mark.parametrize("damaged", ["config.toml", "repositories.json"])
def test_each_has_its_own_digest_while_a_file_of_the_machines_is_damaged(several, damaged):
    several.make("shop")
    notify, shared = open_project(several.folder / "shop").config().notify, SharedDigest(open_listed)
    assert shared.may_go_through(notify)

    several.machine_config.with_name(damaged).write_text("[")

    assert not shared.may_go_through(notify)


def test_a_notification_names_a_repository_as_the_list_does(several):
    several.make("app")
    several.do_in("app", "repos", "add", "--name", "shop")

    assert compose(open_project(several.folder / "app"), DIGEST).title == "shop: daily digest"
    assert compose(open_project(several.repo), DIGEST).title == "repo: daily digest"
