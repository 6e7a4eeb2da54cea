"""Commands that need no task, and the files that are generated from the code."""

import json
import subprocess
import sys

import pytest

from tests.support import generated
from tests.support.marks import linux_only
from tests.support.world import ROOT

REPLY = {"status": "approved", "round": 4, "summary": "Fine.", "findings": [], "criteria": []}


def test_validate_checks_a_raw_reply_as_it_was_saved(machine):
    machine.write(
        {"good": f"Here:\r\n```json\r\n{json.dumps(REPLY)}\r\n```".encode("utf-16"), "bad": json.dumps(REPLY)[:-5]}
    )

    assert machine.do("validate", "reviewer", "good")["reply"] == REPLY
    assert "cut off" in machine.do("validate", "reviewer", "bad", code=1)["complaints"][0]
    assert machine.flow("validate", "implementer", "good").code == 1
    assert machine.flow("validate", "reviewer", "absent").code == 2


def test_schema_prints_the_published_file(machine):
    assert machine.do("schema", "reviewer") == json.loads((ROOT / "schemas/reviewer.json").read_text())


@pytest.mark.parametrize(
    ("args", "code"),
    [
        (("show", "7"), "no_such_task"),
        (("resume", "7"), "no_such_task"),
        (("show", "seven"), "usage"),
        (("rework", "1"), "usage"),
        (("rework", "1", "-m", " "), "usage"),
        (("resolve", "1", "maybe"), "usage"),
        (("add",), "usage"),
        (("add", ""), "empty_task"),
        (("frobnicate",), "usage"),
        (("schema", "poet"), "no_such_schema"),
    ],
)
def test_wrong_usage_exits_2_with_one_json_error_or_one_plain_one(machine, args, code):
    assert machine.do(*args, code=2)["error"]["code"] == code
    plain = machine.flow(*args)
    assert (plain.code, plain.out, plain.err[:7]) == (2, "", "error: ")


def test_help_imports_no_store_or_http_library():
    run = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "orchestrator", "--help"], capture_output=True, text=True
    )

    assert "approve" in run.stdout
    heavy = ("sqlalchemy", "sqlite3", "alembic", "httpx", "starlette", "uvicorn", "jinja2", "pydantic")
    assert not [name for name in heavy if name in run.stderr]


@linux_only
def test_the_demo_catches_a_hollow_test_goes_through_a_rejection_and_a_merge_and_artifacts_shows_it(world):
    # The user's own key and hooks have no part in it.
    world.write({"../hooks/commit-msg": "#!/bin/sh\nexit 1\n"})
    (world.folder / "hooks/commit-msg").chmod(0o755)
    world.git("config", "--global", "core.hooksPath", str(world.folder / "hooks"))
    world.git("config", "--global", "commit.gpgsign", "true")

    done = world.flow("demo", "--keep", world.folder / "demo")

    assert done.code == 0, done
    story = [
        "scripted",
        "bubblewrap sandbox",
        "The tests prove nothing",
        "The tests fail without the change",
        "which no test notices",
        "panel: request_changes",
        "panel: approve",
        "Merged into main",
    ]
    assert sorted(story, key=done.out.index) == story
    readme = (generated.ROOT / "README.md").read_text(encoding="utf-8").splitlines()
    quoted = [line for line in readme if line.startswith("round ")]
    assert quoted
    assert [line for line in quoted if f"] {line}\n" not in done.out] == []
    made = generated.demo_artifacts(world.folder / "demo")
    assert generated.comparable(made) == generated.comparable(generated.EXAMPLE), "run `make generated`"
    assert not (world.home / ".local").exists()


@pytest.mark.thorough
def test_without_bubblewrap_the_demo_runs_and_says_so(machine):
    (machine.bin / "bwrap").unlink(missing_ok=True)

    done = machine.flow("demo", "--json")

    assert (done.json["status"], done.json["sandboxed"]) == ("done", False)
    assert "without a sandbox" in done.err


def test_the_schemas_and_the_state_diagram_are_current():
    for path, content in generated.documents().items():
        assert path.read_text() == content, "run `make generated`"


def test_a_label_that_is_not_text_is_refused(machine):
    assert "not text" in machine.do("add", "A task", "--label", "\udcff", code=2)["error"]["message"]
