"""Setting a fleet up, and each way in which that goes wrong."""

import json
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from orchestrator.bootstrap import open_project
from orchestrator.domain.errors import StoreError
from orchestrator.fleet import postgres as shared
from orchestrator.store.tables import metadata
from tests.support.world import until


@pytest.fixture
def member(machine, postgres, database):
    machine.join_fleet(postgres.url(database))
    return machine


def error(world, *args, code=2):
    return world.do(*args, code=code)["error"]


def test_a_worker_needs_a_store_url(machine):
    assert error(machine, "worker")["code"] == "no_fleet"


@pytest.mark.parametrize(
    ("url", "complaint"),
    [
        ("mysql://flow:hunter2@127.0.0.1/flow", "postgresql://"),
        ("postgresql://flow:hunter2%zz@127.0.0.1/flow", "libpq"),
        ("postgresql://flow:hunter2@/flow?host=FOLDER", "cannot be used"),
    ],
)
def test_a_bad_address_is_named_without_its_password_and_no_other_store_is_used(machine, url, complaint):
    machine.configure(f'[store]\nurl = "{url.replace("FOLDER", str(machine.folder))}"')

    for command in (("status",), ("add", "Do it"), ("worker",)):
        message = error(machine, *command)["message"]
        assert complaint in message
        assert "hunter2" not in message
    assert not (machine.state / "store.sqlite").exists()


def test_without_the_extra_the_error_says_how_to_get_it(member):
    member.monkeypatch.setitem(sys.modules, "procrastinate", None)

    assert error(member, "status")["message"].endswith("[fleet,mcp]'")


def test_one_machine_loads_nothing_of_the_extra(machine):
    machine.configure_portably()
    argv = [sys.executable, "-X", "importtime", "-m", "orchestrator", "serve", "--until-idle"]
    loaded = subprocess.run(argv, text=True, capture_output=True, check=True).stderr.split()

    assert "sqlite3" in loaded
    assert not {"psycopg", "procrastinate"} & set(loaded)


def test_another_repository_cannot_use_the_store(member):
    member.do("add", "Ours")
    other = member.folder / "other"
    member.git("init", "-q", "-b", "main", str(other))
    shutil.move(member.remote, member.folder / "away")
    member.git("clone", "-q", "--bare", str(other), str(member.remote))
    member.monkeypatch.chdir(other)

    assert error(member, "status")["code"] == "wrong_fleet"


def test_a_clone_stays_with_its_fleet_when_the_config_breaks_and_says_so_when_the_url_goes(member):
    member.do("add", "Ours")
    for broken in ("not = [toml", "limits.rounds = 'many'"):
        member.write({"agent-flow.toml": broken})
        assert len(member.do("status")["tasks"]) == 1

    member.configure()
    member.machine_config.unlink()
    assert "belongs to a fleet" in error(member, "status")["message"]


def test_a_database_that_holds_other_tables_of_these_names_is_left_alone(member, postgres, database):
    postgres.sql("CREATE TABLE events (theirs text)", database)

    assert "has a table events" in error(member, "status")["message"]
    assert postgres.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public'", database) == [("events",)]


def test_clones_that_begin_at_once_make_one_store_with_one_id(member):
    with ThreadPoolExecutor(4) as pool:
        fleets = list(pool.map(lambda _: open_project(member.repo).host, range(4)))

    assert len({fleet.remote.fleet_id for fleet in fleets}) == 1
    with fleets[0].database.reading() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


def test_a_writer_that_freezes_in_a_transaction_holds_up_nobody_for_long_and_records_nothing(member):
    member.monkeypatch.setattr(shared, "_LONGEST_WRITE_SECONDS", 1)
    member.do("add", "Ours")

    def freeze():
        with open_project(member.repo).store.database.writing() as connection:
            connection.exec_driver_sql("UPDATE subjects SET has_work = false")
            member.do("add", "Meanwhile")

    with pytest.raises(StoreError):
        freeze()
    assert list(open_project(member.repo).store.with_work()) == [1, 2]


def test_the_password_is_not_frozen_with_a_rounds_config(world, postgres, database):
    world.join_fleet(postgres.url(database) + "&password=hunter2")
    world.run()

    (config,) = postgres.sql("SELECT config FROM configs", database)
    assert "hunter2" not in config[0]
    assert "limits" in json.loads(config[0])


def test_doctor_says_what_workers_will_not_see(world, postgres, database):
    world.join_fleet(postgres.url(database))
    world._git("commit", "--allow-empty", "-qm", "Not pushed")

    checks = [check for check in world.do("doctor", "--quick")["checks"] if check["name"] == "fleet"]

    assert [check["status"] for check in checks] == ["ok", "warning", "warning"]
    assert ["main has commits" in checks[1]["detail"], "agent-flow.toml is not" in checks[2]["detail"]] == [True] * 2


def test_doctor_looks_at_the_base_and_its_config_though_a_tasks_branch_is_checked_out(world, postgres, database):
    world.git("add", "agent-flow.toml")
    world.git("commit", "-qm", "Configure")
    world.join_fleet(postgres.url(database))
    world.git("switch", "-qc", "agent/task-1")
    world.commit({"agent-flow.toml": "# A task's version\n"})

    checks = [check for check in world.do("doctor", "--quick")["checks"] if check["name"] == "fleet"]

    assert [check["status"] for check in checks] == ["ok"]


@pytest.mark.thorough
def test_of_two_copies_of_one_clone_the_older_worker_leaves(quick_takeover_cluster):
    (first,) = quick_takeover_cluster.start("a")
    copy = quick_takeover_cluster.host("copy")
    shutil.copytree(first.repo / ".git/agent-flow", copy.repo / ".git/agent-flow")
    quick_takeover_cluster.start(copy)

    until(lambda: first.process.poll() is not None)
    assert first.process.returncode == 1
    assert "one clone is a copy of the other" in first.log
    copy.send(signal.SIGTERM)
    (first.home / "log").write_text("")
