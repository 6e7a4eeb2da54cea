"""Fixtures for all the tests. A world is a user's machine in a folder: see tests/support/world.py."""

import contextlib
import os
import shutil
import subprocess
import sys
from functools import partial

import pytest
from hypothesis import HealthCheck, settings

from orchestrator.config.sandbox import SandboxConfig
from tests.support.back_ends import real_paths, use_srt
from tests.support.clis import BIN, CLIS, KEY, Model
from tests.support.model_server import serve
from tests.support.postgres import POSTGRES, Server
from tests.support.web_server import Site
from tests.support.world import World, require, system_programs

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, suppress_health_check=HealthCheck)
settings.load_profile("seeded")
_BACK_END = os.environ.get("TEST_BACK_END") or SandboxConfig().backend


@pytest.fixture(scope="session")
def bubblewrap_works():
    probe = ["bwrap", "--unshare-all", "--ro-bind", "/", "/", "--proc", "/proc", "true"]
    return bool(shutil.which("bwrap")) and subprocess.run(probe, capture_output=True).returncode == 0


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """A world for tests that start no sandbox."""
    world = World(tmp_path, monkeypatch, system_programs())
    yield world
    world.close()


@pytest.fixture
def back_end():
    """The system's own, or the one in TEST_BACK_END, unless the test is parametrised with `on_each_back_end`."""
    return _BACK_END


@pytest.fixture
def world(bubblewrap_works, machine, back_end):
    """A world in which agents and gates run in the real sandbox."""
    require("a working bubblewrap", bubblewrap_works or sys.platform == "darwin")
    if back_end == "srt":
        use_srt(machine)
    return machine


@pytest.fixture(scope="session")
def postgres():
    require("PostgreSQL", POSTGRES)
    with contextlib.closing(Server()) as server:
        yield server


@pytest.fixture
def database(postgres):
    """The name of an empty PostgreSQL database."""
    name = postgres.new_database()
    yield name
    postgres.sql(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture
def model(world):
    """A scripted model on loopback, for the real agent CLIs to call."""
    require("the pinned CLIs (make clis)", all((BIN / cli).exists() for cli in CLIS))
    model = Model(partial(real_paths, world))
    server = serve(model, model.headers)
    model.url = f"http://127.0.0.1:{server.server_port}"
    world.monkeypatch.setenv("MADE_UP_KEY", KEY)
    yield model
    server.shutdown()
    server.server_close()


@pytest.fixture
def site():
    """Starts web servers on loopback."""
    with contextlib.ExitStack() as stack:
        yield lambda pages=None, **options: stack.enter_context(Site(pages, **options))
