"""Installing today's code while the release is still running."""

import sqlite3
from contextlib import closing

from tests.compat.backlog import Backlog
from tests.support.marks import linux_only
from tests.support.world import until

pytestmark = linux_only  # The last release needs it.


def test_the_store_is_not_migrated_under_the_releases_daemon(either_store, old, new):
    world, backlog = either_store, Backlog(either_store, old)
    daemon = old.start_daemon(world)

    assert new.do("status", code=2)["error"]["code"] == "older_daemon"

    number = backlog.add("added meanwhile")
    until(lambda: old.do("show", number)["waiting_for"] == "approval")
    daemon.terminate()
    daemon.wait()
    new.do("serve", "--until-idle")  # A daemon that is the first to open the store does not take itself for an old one.
    assert new.do("approve", number)["status"] == "done"
    assert new.do("audit", "verify")["ok"]


def test_a_run_of_the_release_cannot_write_to_a_store_that_was_migrated_under_it(world, old, new):
    backlog = Backlog(world, old)
    number = backlog.add("running", implementer=[{"wait_for": "go", "write": {"task-1.txt": "1"}}])
    run = old.spawn(world, "resume", number)
    until(world.calls)

    assert new.do("show", number)["status"] == "in_progress"
    with closing(sqlite3.connect(world.state / "store.sqlite")) as connection:
        migrated = connection.execute("SELECT * FROM subjects").fetchall()
        (world.stage / "go").touch()
        assert run.wait(timeout=60) == 2
        assert connection.execute("SELECT * FROM subjects").fetchall() == migrated

    assert new.do("resume", number)["waiting_for"] == "approval"
    assert len(world.calls("implementer")) == 1
    assert new.do("audit", "verify")["ok"]
