"""A week in small: vague, dependent and finished tasks meet a red base, in Python with PostgreSQL and in Node."""

import json
import shutil
from collections import Counter

import pytest

from orchestrator.bootstrap import open_project
from tests.support.marks import linux_only
from tests.support.postgres import POSTGRES
from tests.support.world import PYTHON, require

NODE = shutil.which("node")
API_TEST = f"""
import subprocess
query = ["{POSTGRES}/psql", "-h127.0.0.1", "-Atf", "total.sql", "postgres"]
assert subprocess.check_output(query).strip() == b"3"
"""
CONFIG = f"""
[planner]
[[workspace.services]]
name = "db"
run = "{POSTGRES}/initdb -N --no-locale -D /tmp/db && exec {POSTGRES}/postgres -D /tmp/db -k /tmp -F"
ready = "{POSTGRES}/pg_isready -h127.0.0.1"
[[gates]]
name = "api"
run = "{PYTHON} -IS test_total.py"
cwd = "api"
paths = ["api/"]
[[gates]]
name = "web"
run = "node test.js"
cwd = "web"
paths = ["web/"]
"""


def plan(*files, **more):
    return [{"reply": {"files": files, **more}}]


@linux_only
@pytest.mark.thorough
def test_the_backlog_takes_thirteen_agent_runs_and_two_questions(world):
    require("PostgreSQL and node", POSTGRES and NODE)
    (world.bin / "node").symlink_to(NODE)
    world.mount_python()
    world.commit(
        {
            "api/total.sql": "SELECT 1 + 1;\n",
            "api/test_total.py": API_TEST,
            "web/title.js": "exports.title = 'Shop'\n",
            "web/test.js": "require('assert')(require('./title').title)\n",
        }
    )
    world.configure(CONFIG)
    seen = [{"file": "web/title.js", "line": 1, "shows": "The title is set."}]
    query = f"{POSTGRES}/psql -h127.0.0.1 -Atf api/total.sql postgres"
    world.script(
        **{
            "planner 1": plan("api/notes.sql"),
            "implementer 1": [{"write": {"api/notes.sql": "SELECT 'note';\n"}}],
            "planner 2": plan("web/notes.js"),
            "implementer 2": [{"write": {"web/notes.js": "exports.notes = []\n"}}],
            "planner 3": plan(status="already_done", evidence=seen),
            "planner 4": plan("api/tags.sql"),
            "implementer 4": [{"write": {"api/tags.sql": "SELECT 'tag';\n"}}],
            "planner 5": plan("api/total.sql", fixes_base=True),
            "implementer 5": [{"write": {"api/total.sql": "SELECT 1 + 2;\n"}, "sh": query}],
        }
    )

    def serve():
        done = world.flow("serve", "--until-idle", "--json")
        log.extend(map(json.loads, done.err.splitlines()))
        return [task["waiting_for"] or task["status"] for task in done.json["tasks"]]

    log = []
    for words in (["Notes, somehow"], ["Show the notes", "--after", 1], ["The shop needs a title"], ["Tags?"]):
        world.do("add", *words)
    assert serve() == ["operator", "dependency", "operator", "operator"]
    world.do("resolve", 3, "accept")
    world.do("add", "The totals are wrong")
    assert serve() == ["operator", "dependency", "done", "operator", "approval"]
    world.do("approve", 5)
    assert serve() == ["approval", "dependency", "done", "approval", "done"]
    world.do("approve", 1)
    assert serve() == ["done", "approval", "done", "approval", "done"]

    assert Counter(call.role for call in world.calls()) == {"planner": 5, "implementer": 4, "reviewer": 4}
    assert sorted(line["kind"] for line in log if line["event"] == "task needs you") == ["already_done", "environment"]
    assert [call.output for call in world.calls("implementer") if call.context["task"] == 5] == ["3\n"]
    assert [gate["name"] for gate in world.do("show", 2)["gates"]] == ["web"]
    assert {task.repairs for task in open_project(world.repo).store.tasks()} == {0}
