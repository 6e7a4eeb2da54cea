"""Tests of today's code (`new`) against the last release (`old`), which is run from this repository's history."""

import shutil
import subprocess
from contextlib import closing

import pytest

from tests.compat.backlog import Backlog
from tests.compat.versions import the_release, todays
from tests.support import release
from tests.support.world import World, require, skip_or_fail, system_programs


@pytest.fixture(scope="session")
def release_installed():
    try:
        release.install()
    except release.ReleaseMissing as error:
        skip_or_fail(str(error))


@pytest.fixture
def world(world):
    world.for_release = True
    world.configure()
    return world


@pytest.fixture
def old(release_installed):
    with closing(the_release()) as version:
        yield version


@pytest.fixture
def new():
    with closing(todays()) as version:
        yield version


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.thorough)])
def either_store(world, request):
    """A world on one machine, or in a fleet."""
    if request.param == "postgres":
        world.join_fleet(request.getfixturevalue("postgres").url(request.getfixturevalue("database")))
    return world


class SavedWorld:
    """A world whose store the release filled, and a copy from which it can be put back.

    It is always put back in the same place, since the store and the config hold paths.
    """

    def __init__(self, scratch):
        self.folder, self._copy, self._programs = scratch / "world", scratch / "copy", system_programs()
        with (
            pytest.MonkeyPatch.context() as monkeypatch,
            closing(World(self.folder, monkeypatch, self._programs, for_release=True)) as world,
            closing(the_release()) as old,
        ):
            backlog = Backlog(world, old)
            backlog.fill()
            backlog.fill_waiting()
            # A daemon that starts on this store must have nothing to record, or the times would differ by replay.
            # Each new one would try the refused task again, and the first records why the other tasks wait.
            old.do("cancel", backlog.ids["provider"])
            backlog.work()
            self.token = old.do("operator", "add", "Robin")["token"]
            self.ids, self.commits = backlog.ids, world.git("rev-list", "--all", "--objects", "--no-object-names")
            subprocess.run(["cp", "-a", self.folder, self._copy], check=True)

    def record(self, scenario, version):
        """Plays `scenario(world, version)` on the store as the release left it, and returns its result."""
        subprocess.run(["chmod", "-R", "u+w", self.folder], check=True)
        shutil.rmtree(self.folder)
        with (
            pytest.MonkeyPatch.context() as monkeypatch,
            closing(World(self.folder, monkeypatch, self._programs, for_release=True)) as world,
            closing(version),
        ):
            subprocess.run(["cp", "-a", "--remove-destination", f"{self._copy}/.", self.folder], check=True)
            return scenario(world, version)


@pytest.fixture(scope="session")
def saved(release_installed, bubblewrap_works, tmp_path_factory):
    require("a working bubblewrap", bubblewrap_works)
    return SavedWorld(tmp_path_factory.mktemp("saved"))
