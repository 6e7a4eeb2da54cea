"""The migration to tagged states, on both databases, and with an earlier version still running."""

import json
import sqlite3
from contextlib import closing
from importlib import import_module
from pathlib import Path

import pytest
from alembic import command
from alembic.config import Config
from sqlalchemy import MetaData, create_engine, select

from orchestrator.console.state_format import task_state
from orchestrator.domain import events
from orchestrator.domain.approvals import Maintainer, MergePolicy, Operator
from orchestrator.domain.steps import Step
from orchestrator.domain.task_text import read_task
from orchestrator.domain.tasks import Task
from orchestrator.fleet.postgres import Postgres
from orchestrator.store import database as database_module
from orchestrator.store import tables
from orchestrator.store.store import Store

STORES = Path(__file__).with_name("stored")
convert_task = import_module("orchestrator.store.migrations.versions.0003_task_states").convert_task


def write_sqlite(kept, file):
    with closing(sqlite3.connect(file)) as connection:
        connection.executescript((kept / "store.sql").read_text())
    return file


def copy_to_postgres(file, revision, url):
    """Builds the schema of that revision, and fills it with the file's rows as they are."""
    source, target = create_engine(f"sqlite:///{file}"), create_engine(url.replace(":", "+psycopg:", 1))
    with source.connect() as rows, target.begin() as connection:
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(Path(database_module.__file__).with_name("migrations")))
        command.upgrade(config, revision)
        schema = MetaData()
        schema.reflect(connection, only=lambda name, _: name != "alembic_version")
        for table in schema.sorted_tables:
            if found := rows.execute(select(table)).mappings().all():
                connection.execute(table.insert(), found)
    source.dispose()
    target.dispose()


def released_task(title, store="0002"):
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.executescript((STORES / store / "store.sql").read_text())
        tasks = [json.loads(state) for (state,) in connection.execute("SELECT state FROM subjects WHERE kind = 'task'")]
    return next(task for task in tasks if task["brief"]["title"] == title)


@pytest.mark.parametrize("kept", sorted(STORES.iterdir()), ids=lambda path: path.name)
def test_a_stored_database_opens_the_same_on_postgresql_and_sqlite(kept, tmp_path, postgres, database):
    file = write_sqlite(kept, tmp_path / "store.sqlite")
    copy_to_postgres(file, kept.name[:4], postgres.url(database))
    with closing(sqlite3.connect(file)) as connection:
        heads = dict(connection.execute("SELECT key, last_hash FROM subjects"))

    local, shared = Store(file), Store(Postgres(postgres.url(database)))

    with closing(local.database), closing(shared.database):
        tasks = local.tasks()
        assert shared.tasks() == tasks
        for store in (local, shared):
            assert store.audit().problems == []
            assert store.audit().heads == heads
            waiting = sorted(task.id for task in store.listing.waiting_for_others())
            assert waiting == [task.id for task in tasks if task.after and task.phase == "queued"]
            with store.database.reading() as connection:
                rows = connection.execute(select(tables.steps)).all()
            steps = {(row.subject, row.key): Step.model_validate_json(row.payload) for row in rows}
            assert all(steps[f"task-{task.id}", step.key] == step for task in tasks for step in task.pending)


@pytest.mark.parametrize(
    ("name", "source", "approver"),
    [
        ("merge policy", None, MergePolicy()),
        ("ann (gitea)", {}, Maintainer(account="ann", forge="gitea")),
        ("ann (gitea)", None, Operator(name="ann (gitea)")),
        ("Ann <ann@example.com>", {}, Operator(name="Ann <ann@example.com>")),
    ],
)
def test_a_stored_approver_gets_its_type_and_keeps_its_name(name, source, approver):
    old = released_task("merging") | {"source": source}
    if source is not None:
        old["pull"] = {"number": 1, "url": "", "head": old["approval"]["head"]}
    old["approval"]["by"] = old["pending"][0]["work"]["approval"]["by"] = name

    approval = Task.model_validate(convert_task(old)).approval

    assert approval.approver == approver
    assert approval.by == name


def test_a_stored_summary_is_split_into_parts_that_read_the_same():
    old = released_task("escalated")
    old["setbacks"] = [{"round": number, "cause": "gates", "detail": f"failed: {number}"} for number in range(1, 8)]
    history = "".join(f"\n  round {number}: failed: {number}" for number in range(3, 8))
    summary = f"Yours.\n  F1 a.py:1: Wrong\n    general: a: b\n  and 2 more\nSo far:\n  (2 earlier rounds){history}"
    old["escalation"]["summary"] = summary

    task = Task.model_validate(convert_task(old))

    assert task_state(task)["escalation"]["summary"] == summary
    assert task.escalation.details == ()
    assert task.escalation.objections[0].statements[0].text == "a: b"
    assert task.escalation.more_objections == 2
    assert [failed.round for failed in task.escalation.history] == [3, 4, 5, 6, 7]


def test_a_question_that_was_stored_cut_short_is_whole_again():
    old = released_task("escalated") | {"setbacks": []}
    old["claims"]["question"] = "Which?\n1. This\n2. That"
    old["escalation"] |= {"kind": "needs_human", "summary": "The implementer asks: Which? 1. Th…"}

    assert Task.model_validate(convert_task(old)).escalation.summary == "The implementer asks: Which?\n1. This\n2. That"


def test_the_tasks_that_wait_for_others_follow_a_change_of_schedule(tmp_path):
    store = Store(tmp_path / "store.sqlite")
    with closing(store.database):
        for after in ((), (1,)):
            store.create(events.Created(spec=read_task("Do it"), base_branch="main", after=after))
        assert [task.id for task in store.listing.waiting_for_others()] == [2]

        store.advance(2, events.Scheduled(priority=0, after=()))
        store.advance(1, events.Scheduled(priority=0, after=(2,)))

        assert [task.id for task in store.listing.waiting_for_others()] == [1]
