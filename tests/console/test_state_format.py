"""The `/state` routes give each task as the release that introduced them stored it. Keys may be added."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.compat.comparing import assert_compatible
from tests.store.kept import restore

STORES = Path(__file__).parents[1] / "store/stored"
OVERVIEW_KEYS = ["tasks", "daemon", "pauses", "today", "undelivered", "low_disk", "workers"]


@pytest.fixture(params=["0002", "0002-forge", "0002-side"])
def released_tasks(request, machine):
    """Puts a store of that release in place. Gives its tasks by id, read before today's code has opened it."""
    restore(machine, STORES / request.param)
    with closing(sqlite3.connect(machine.state / "store.sqlite")) as connection:
        rows = connection.execute("SELECT number, state FROM subjects WHERE kind = 'task' ORDER BY number")
        tasks = {number: json.loads(state) for number, state in rows}
    for task in tasks.values():
        if task["escalation"]:  # These stores are a little older than the release, which sent this key's default.
            task["escalation"].setdefault("epoch", None)
    return tasks


def test_the_state_routes_keep_their_released_format(released_tasks, client):
    for number, released in released_tasks.items():
        assert_compatible(released, client.get(f"/api/tasks/{number}/state").json())

    overview = client.get("/api/state").json()
    assert list(overview) == OVERVIEW_KEYS
    assert_compatible(list(released_tasks.values()), overview["tasks"])

    waiting = client.get("/api/inbox/state").json()["waiting"]
    assert waiting
    for entry in waiting:
        assert list(entry) == ["task", "need", "since"]
        assert_compatible(released_tasks[entry["task"]["id"]], entry["task"])
