"""The main job runs from an install, far from this checkout."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from tests.support.world import ROOT

PIP_ENVIRONMENT = dict(os.environ)


def call(*argv, cwd=None):
    done = subprocess.run(argv, cwd=cwd, env=PIP_ENVIRONMENT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("source", ["wheel", pytest.param("git", marks=pytest.mark.thorough)])
def test_the_main_job_runs_from_an_install(world, source):
    copy, venv = world.folder / "source", world.folder / "venv"
    shutil.copytree(ROOT, copy, ignore=shutil.ignore_patterns(".*_cache", ".venv", ".git", "tests", "__pycache__"))
    if source == "wheel":
        call(sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", world.folder, copy)
        package = next(world.folder.glob("agent_flow-*.whl"))
    else:
        for command in (
            ("init", "-q"),
            ("add", "."),
            ("-c", "user.name=x", "-c", "user.email=x@localhost", "commit", "-qm", "x"),
        ):
            world.git("-C", str(copy), *command)
        package = f"git+file://{copy}"
    call(sys.executable, "-m", "venv", "--without-pip", venv)
    install = ("install", "-q", "--no-compile", "-c", ROOT / "constraints.txt", package)
    call(sys.executable, "-m", "pip", "--python", venv / "bin/python", *install)
    shutil.rmtree(copy)

    def flow(*args):
        return json.loads(subprocess.run([venv / "bin/agent-flow", *args, "--json"], capture_output=True).stdout)

    assert flow("run", "Improve the greeting").get("waiting_for") == "approval"
    assert flow("approve", "1")["status"] == "done"
    assert flow("demo")["status"] == "done"
    assert len(flow("eval", "--list")["cases"]) == 20
    data = next(venv.glob("lib/*/site-packages/orchestrator/_data"))
    assert all((data.parent / name).exists() for name in ("console/templates/task/diff.html", "console/static/live.js"))
    assert (data / "schemas/reviewer.json").exists()
    assert (data / "config/agent-flow.toml").exists()
