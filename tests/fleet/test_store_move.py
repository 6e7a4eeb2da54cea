"""`store move`: from one machine's SQLite file to a fleet."""

import sqlite3
from contextlib import closing

import pytest

from orchestrator.store.tables import metadata
from tests.fleet.cluster import OWN_FILE, Cluster
from tests.store.kept import restore, stored
from tests.support.storing import WAITS
from tests.support.world import until

_ONLY_IN_A_FLEET = {"fleet", "workers", "placements", "desks", "journal", "outputs"}


@pytest.fixture
def join(machine, postgres, database):
    return lambda: machine.join_fleet(postgres.url(database))


@stored("")
@pytest.mark.thorough
def test_a_released_store_moves_row_for_row_and_its_tasks_finish_there(machine, postgres, database, join, kept):
    restore(machine, kept)
    machine.configure_portably()
    machine.do("operator", "add", "a program")
    status, audit, logs = machine.do("status"), machine.do("audit", "verify"), machine.do("logs", 1)["entries"]
    join()
    assert machine.do("status", code=2)["error"]["code"] == "store_not_moved"

    moved = machine.do("store", "move")

    assert (moved["tasks"], moved["events"]) == (len(WAITS), audit["events"])
    assert (machine.do("status"), machine.do("audit", "verify")) == (status, audit)
    assert machine.do("logs", 1)["entries"] == logs
    with closing(sqlite3.connect(moved["backup"])) as old:
        for name in metadata.tables.keys() - _ONLY_IN_A_FLEET:
            query = str(metadata.tables[name].select())
            assert set(postgres.sql(query, database)) == set(old.execute(query)), name

    number = {task["title"]: task["id"] for task in status["tasks"]}
    machine.do("resolve", number["escalated"], "retry")
    machine.do("unpause")
    for _ in range(2):
        for task in machine.do("worker", "--until-idle")["tasks"]:
            if task["waiting_for"] in ("approval", "veto"):
                machine.do("approve", task["id"])
    statuses = {task["title"]: task["status"] for task in machine.do("status")["tasks"]}
    assert statuses == dict.fromkeys(WAITS, "done") | {"cancelled": "cancelled"}
    assert number["reviewed, not collected"] not in [call.context["task"] for call in machine.calls()]


def test_another_host_can_read_and_merge_what_was_moved_and_a_running_agent_is_rejoined(world, postgres, database):
    world.script(implementer=[OWN_FILE, OWN_FILE | {"wait_for": "go"}])
    world.run()
    logs = world.do("logs", 1)["entries"]
    world.do("add", "Add a file")
    daemon = world.spawn("serve")
    until(lambda: len(world.calls("implementer")) == 2)
    with closing(Cluster(world, postgres, database, takeover=600)) as cluster:
        assert cluster.do("store", "move", code=1)["error"]["code"] == "daemon_running"
        daemon.terminate()
        daemon.wait()
        cluster.do("store", "move")

        (host,) = cluster.start("a")
        assert cluster.do("approve", 1)["status"] == "done"
        assert "merged as" in host.log
        assert cluster.do("logs", 1)["entries"][: len(logs)] == logs
        cluster.release("go")
        assert [task["waiting_for"] for task in cluster.do("serve", "--until-idle")["tasks"]] == [None, "approval"]
        assert len(cluster.calls("implementer")) == 2


def test_a_move_that_cannot_be_whole_moves_nothing(machine, postgres, database, join):
    machine.do("add", "Mine")
    assert machine.do("store", "move", code=2)["error"]["code"] == "no_fleet"
    join()
    machine._git("commit", "--allow-empty", "-qm", "Not pushed")
    assert machine.do("store", "move", code=1)["error"]["code"] == "base_not_pushed"
    machine.git("push", "-q", str(machine.remote), "main")

    with machine.monkeypatch.context() as elsewhere:
        elsewhere.setenv("XDG_STATE_HOME", str(machine.folder / "another host"))
        machine.do("add", "Theirs")
    assert machine.do("store", "move", code=1)["error"]["code"] == "store_in_use"
    assert (machine.state / "store.sqlite").exists()
    assert postgres.sql("SELECT count(*) FROM subjects", database) == [(1,)]


def test_a_move_that_was_cut_short_after_the_copy_is_finished_by_the_next(machine, join):
    machine.do("add", "Mine")
    join()
    machine.do("store", "move")
    for part in list(machine.state.glob("store-before-the-move.sqlite*")):
        part.rename(part.with_name(part.name.replace("-before-the-move", "")))

    assert machine.do("store", "move")["tasks"] == len(machine.do("status")["tasks"]) == 1
    assert machine.do("store", "move", code=1)["error"]["code"] == "nothing_to_move"
