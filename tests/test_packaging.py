"""The main job runs from an install, far from this checkout."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from tests.support.world import ROOT

PIP_ENVIRONMENT = dict(os.environ)


def call(*argv, env=PIP_ENVIRONMENT):
    done = subprocess.run(argv, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def build(world, source):
    """What an installer is given: a wheel or a git URL, made from a copy of this checkout."""
    copy = world.folder / "source"
    shutil.copytree(ROOT, copy, ignore=shutil.ignore_patterns(".*_cache", ".venv", ".git", "tests", "__pycache__"))
    if source == "wheel":
        call(sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", world.folder, copy)
        return next(world.folder.glob("agent_flow-*.whl"))
    for command in (
        ("init", "-q"),
        ("add", "."),
        ("-c", "user.name=x", "-c", "user.email=x@localhost", "commit", "-qm", "x"),
    ):
        world.git("-C", str(copy), *command)
    return f"git+file://{copy}"


@pytest.mark.parametrize("source", ["wheel", pytest.param("git", marks=pytest.mark.thorough)])
def test_the_main_job_runs_from_an_install(world, source):
    package, venv = build(world, source), world.folder / "venv"
    call(sys.executable, "-m", "venv", "--without-pip", venv)
    install = ("install", "-q", "--no-compile", "-c", ROOT / "constraints.txt", package)
    call(sys.executable, "-m", "pip", "--python", venv / "bin/python", *install)
    shutil.rmtree(world.folder / "source")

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


@pytest.mark.thorough
@pytest.mark.parametrize("source", ["wheel", "git"])
@pytest.mark.parametrize("installer", ["uv tool", "pipx"])
def test_the_line_that_an_install_prints_adds_the_extra_to_it(world, installer, source):
    """There are no constraints here, as there are none for a user."""
    tools, programs = world.folder / "tools", world.folder / "bin"
    call(sys.executable, "-m", "venv", "--without-pip", tools)
    call(sys.executable, "-m", "pip", "--python", tools / "bin/python", "install", "-q", "uv==0.14.0", "pipx==1.21.8")
    env = PIP_ENVIRONMENT | {
        "HOME": str(world.home),
        "PATH": os.pathsep.join([str(tools / "bin"), os.environ["PATH"]]),
        "UV_PYTHON": sys.executable,
        "UV_TOOL_DIR": str(world.folder / "uv"),
        "UV_TOOL_BIN_DIR": str(programs),
        "PIPX_HOME": str(world.folder / "pipx"),
        "PIPX_BIN_DIR": str(programs),
    }

    def start_server():
        return subprocess.run([programs / "agent-flow", "mcp"], input="", capture_output=True, text=True)

    call(*installer.split(), "install", build(world, source), env=env)
    refused = start_server()
    assert refused.returncode == 2
    line = refused.stderr.splitlines()[-1].strip()
    assert line.startswith(installer)

    call("sh", "-c", line, env=env)
    assert start_server().returncode == 0
