"""What is loaded, which is most of what a start and an idle daemon cost."""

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
    ours = {name.removeprefix("orchestrator.") for name in loaded_by("status") if name.startswith("orchestrator.")}
    packages = {name.partition(".")[0] for name in ours}

    assert "store" in packages
    assert not packages & {"sandbox", "evidence", "execution", "steps", "supervisor", "forges", "forge_sync", "doctor"}
    assert not ours & {"actions.commands.table", "harnesses.kinds", "workspace.private_git", "domain.task_text"}
