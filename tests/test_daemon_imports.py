"""What is loaded, which is most of what a start and an idle daemon cost."""

import json
import subprocess
import sys


def loaded_by(*args):
    run = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "orchestrator", *args], capture_output=True, text=True
    )
    assert run.returncode == 0, run.stderr[-2000:]
    return {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}


def test_a_daemon_loads_no_library_that_only_a_forge_a_page_or_a_fleet_needs(world):
    loaded = loaded_by("serve", "--until-idle")

    assert "sqlalchemy" in loaded
    assert not loaded & {"httpx", "starlette", "uvicorn", "pygments", "rich.console", "alembic", "psycopg", "apprise"}
    assert "tree_sitter" not in loaded


def test_a_daemon_loads_the_experiments_only_when_a_task_needs_them(world):
    assert not loaded_by("serve", "--until-idle") & {"orchestrator.steps.evidence", "orchestrator.evidence.lines"}


def test_status_loads_nothing_that_only_running_a_task_or_another_command_needs(world):
    world.do("add", "Greet by name")
    loaded = loaded_by("status")
    ours = {name.removeprefix("orchestrator.") for name in loaded if name.startswith("orchestrator.")}
    packages = {name.partition(".")[0] for name in ours}

    assert "store" in packages
    assert not loaded & {"sqlalchemy", "structlog", "asyncio"}
    assert not packages & {"sandbox", "evidence", "execution", "steps", "supervisor", "forges", "forge_sync", "doctor"}
    assert not ours & {"actions.commands.table", "harnesses.kinds", "workspace.private_git", "domain.task_text"}


def test_status_loads_the_log_for_a_warning_and_keeps_it_off_stdout(world):
    world.git("switch", "-qc", "other")
    world.git("add", "agent-flow.toml")
    world.git("commit", "-qm", "Add a config that the base lacks")
    world.git("update-ref", "refs/remotes/origin/main", "main")
    world.git("symbolic-ref", "refs/remotes/origin/HEAD", "refs/remotes/origin/main")

    run = subprocess.run([sys.executable, "-m", "orchestrator", "status", "--json"], capture_output=True, text=True)

    assert json.loads(run.stdout)["tasks"] == []
    assert json.loads(run.stderr.splitlines()[0])["event"] == "config not used"
