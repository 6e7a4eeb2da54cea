import sqlite3

import anyio
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from orchestrator.actions import queue
from orchestrator.bootstrap import open_project
from orchestrator.core.state_machine import Stale
from orchestrator.domain import events
from orchestrator.domain.errors import StoreError
from orchestrator.domain.runs import Failure, Usage
from orchestrator.domain.task_text import read_task
from orchestrator.store import tables
from orchestrator.store.revision import REVISION
from orchestrator.store.sqlite_reader import open_reader
from orchestrator.store.store import Store
from orchestrator.supervisor.dispatcher import LocalDispatcher
from orchestrator.supervisor.placer import LocalPlacer
from orchestrator.supervisor.scheduler import Scheduler

RAN = events.AgentRan(
    role="implementer", name="i", harness="h", round=1, attempt=1, seconds=1, usage=Usage.of(5, 5, 0.25)
)


@pytest.fixture
def store(tmp_path):
    store = Store(tmp_path / "store.sqlite")
    store.create(events.Created(spec=read_task("Do it"), base_branch="main"))
    store.advance(1, events.Started())
    yield store
    store.database.close()


def tamper(store, sql):
    with sqlite3.connect(store.database.path) as connection:
        connection.execute(sql)
    connection.close()


def test_the_migrations_add_up_to_the_tables(store):
    with store.database.reading() as connection:
        context = MigrationContext.configure(connection)
        assert compare_metadata(context, tables.metadata) == []
        assert context.get_current_revision() == REVISION


def test_only_the_latest_attempt_at_a_step_counts_and_only_once(store):
    step = store.task(1).pending[0].key
    failed = events.StepFailed(step=step, failure=Failure(kind="crash", message="x"), at=0)
    first, second = store.claim(1, step), store.claim(1, step)

    with pytest.raises(Stale):
        store.advance(1, failed, attempt=first)
    assert store.advance(1, failed, attempt=second).status == "escalated"
    with pytest.raises(Stale):
        store.advance(1, failed, attempt=second)
    assert store.audit().events == 3


def test_a_cancelled_tasks_step_cannot_be_claimed(store):
    step = store.task(1).pending[0].key
    store.advance(1, events.Cancelled())

    with pytest.raises(Stale):
        store.claim(1, step)


def test_a_run_that_is_reported_twice_is_counted_once_and_an_unknown_cost_is_not_zero(store):
    for key in ("a", "a", "b"):
        task = store.advance(1, RAN, once=key)
    assert task.usage.cost_usd == 0.5

    usage = store.advance(1, RAN.but(usage=Usage.of(5, 5)), once="c").usage

    assert (usage.cost_usd, usage.known_cost_usd) == (None, 0.5)


@pytest.mark.parametrize(
    ("sql", "problem"),
    [
        ("UPDATE events SET actor = 'other' WHERE number = 2", "event 2 was altered"),
        ("UPDATE events SET payload = '{}' WHERE number = 1", "event 1 was altered"),
        ("DELETE FROM events WHERE number = 2", "event 2 is missing"),
        ("DELETE FROM events WHERE number = 3", "does not end where"),
        ("DELETE FROM subjects", "does not end where"),
    ],
)
def test_the_audit_finds_an_altered_or_removed_event(store, sql, problem):
    store.advance(1, RAN)
    assert store.audit().problems == []

    tamper(store, sql)

    assert problem in " ".join(store.audit().problems)


def test_a_newer_or_damaged_store_is_refused_and_left_alone(store, tmp_path):
    tamper(store, "UPDATE alembic_version SET version_num = '9999'")
    (tmp_path / "junk.sqlite").write_text("not a database" * 100)

    with pytest.raises(StoreError, match="newer agent-flow"):
        Store(store.database.path)
    with pytest.raises(StoreError, match="cannot be used"):
        Store(tmp_path / "junk.sqlite")
    assert store.task(1).round == 1


def test_the_light_reader_reads_what_the_store_does_and_leaves_any_other_file_to_it(store, tmp_path):
    store.usage.begin(1, "run", "h")
    store.usage.count(1, "run", "h", Usage.of(5, 5, 0.25))
    (tmp_path / "junk.sqlite").write_text("not a database" * 100)

    reader = open_reader(store.database.path)
    assert reader.tasks() == [store.task(1)]
    assert reader.usage_since(0) == store.reader.usage_of(1) == Usage.of(10, 0, 0.25)
    assert open_reader(tmp_path / "junk.sqlite") is None
    assert open_reader(tmp_path / "missing.sqlite") is None
    assert not (tmp_path / "missing.sqlite").exists()
    tamper(store, "UPDATE alembic_version SET version_num = '0002'")
    assert open_reader(store.database.path) is None


async def test_one_process_can_drive_several_tasks_on_one_store(world):
    project = open_project(world.repo)
    numbers = [queue.add(project, f"Task {n}").id for n in range(4)]
    placer = LocalPlacer(project)

    async with anyio.create_task_group() as group:
        for number in numbers:
            dispatcher = LocalDispatcher(Scheduler(placer, number), placer, longest_sleep=1)
            group.start_soon(dispatcher.run, lambda: None, lambda: True)

    placer.release(numbers)
    assert [task.waiting_for for task in project.store.tasks()] == ["approval"] * 4
    assert project.store.audit().problems == []


def test_a_run_with_no_cost_yet_counts_at_its_harnesss_recent_rate_and_is_still_unknown(store):
    for key, harness, usage in (
        ("a", "h", Usage.of(900, 100, 2.0)),
        ("b", "h", Usage.of(500)),
        ("c", "other", Usage.of(500)),
    ):
        store.usage.begin(1, key, harness)
        store.usage.count(1, key, harness, usage)

    total = store.reader.usage_of(1)

    assert (total.tokens, total.known_cost_usd, total.cost_usd) == (2000, 3.0, None)
