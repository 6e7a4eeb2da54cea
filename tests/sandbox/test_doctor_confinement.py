"""`doctor` tries the sandbox, and says so when it leaks."""

import sys
from types import SimpleNamespace

import pytest

from orchestrator.bootstrap import open_project
from orchestrator.doctor.confinement import check_confinement
from orchestrator.sandbox.backend import Unconfined
from orchestrator.sandbox.bubblewrap.backend import Bubblewrap
from orchestrator.sandbox.network import NetworkAccess, with_own_port
from orchestrator.sandbox.runner.routes import Rule
from tests.support.back_ends import BUBBLEWRAP, on_each_back_end

on_bubblewrap = pytest.mark.parametrize("back_end", [BUBBLEWRAP])


def confinement(world):
    project = open_project(world.repo)
    return next(check for check in check_confinement(project, project.config()) if check.name == "confinement")


def alter_the_command(world, change):
    wrap = Bubblewrap.wrap
    world.monkeypatch.setattr(Bubblewrap, "wrap", lambda *arguments: change(wrap(*arguments)))


@on_each_back_end(srt_in_ci=True)
def test_a_sound_sandbox_passes_and_nothing_is_left_behind(world):
    (check,) = [check for check in world.do("doctor")["checks"] if check["name"] == "confinement"]

    assert check["status"] == "ok"
    assert "your HOME, your working files, the store" in check["detail"]
    assert not list(world.folder.rglob(".agent-flow-doctor-*"))


@on_bubblewrap
@pytest.mark.parametrize(
    ("how", "place", "leaks"),
    [
        ("--ro-bind", "repo", "read your working files"),
        ("--ro-bind", "home", "read your HOME, read the store"),
        ("--bind", "state", "read the store, write to the store"),
        ("--bind", "objects", "write to your git history"),
    ],
)
def test_a_folder_that_leaks_is_named(world, how, place, leaks):
    world.do("status")
    folder = world.repo / ".git/objects" if place == "objects" else getattr(world, place)
    leak = [how, str(folder), str(folder)]
    alter_the_command(world, lambda argv: [*argv[: (at := argv.index("--remount-ro"))], *leak, *argv[at:]])

    check = confinement(world)

    assert check.status == "failed"
    assert check.detail == f"the sandbox leaks. A step could {leaks}."


@on_bubblewrap
def test_a_proxy_that_lets_too_much_through_is_noticed(world):
    network, too_wide = NetworkAccess.network, [Rule.configured("127.0.0.1")]
    world.monkeypatch.setattr(NetworkAccess, "network", lambda *given: network(*given)._replace(rules=too_wide))

    assert confinement(world).detail == "the sandbox leaks. A step could reach a host that is not allowed."


@pytest.fixture
def confining_nothing(world):
    world.configure(sandbox='backend = "none"')
    world.monkeypatch.setattr(Unconfined, "confines", True)
    world.monkeypatch.setattr(Unconfined, "shares_loopback", True)
    world.monkeypatch.setattr(Unconfined, "handle", "tests.sandbox.leaky_handle:Leaky")


def test_a_back_end_that_confines_nothing_fails_every_try(world, confining_nothing):
    check = confinement(world)

    assert check.status == "failed"
    for leak in ("write to your HOME", "see an API key", "connect to a port", "write to a reviewer's checkout"):
        assert leak in check.detail


def test_a_proxy_that_serves_any_step_on_a_shared_loopback_is_noticed(world, confining_nothing):
    assert "use a proxy" not in confinement(world).detail
    world.monkeypatch.setattr("orchestrator.execution.launch.with_own_port", without_a_secret)

    assert "use a proxy without its step's secret" in confinement(world).detail


def without_a_secret(network):
    return with_own_port(network)._replace(secret="")


def test_a_macs_shared_loopback_is_a_warning_but_a_reviewer_that_reaches_it_is_a_leak(world, confining_nothing):
    on_a_mac = SimpleNamespace(platform="darwin", executable=sys.executable)
    world.monkeypatch.setattr("orchestrator.doctor.confinement.sys", on_a_mac)
    project = open_project(world.repo)

    loopback, check = check_confinement(project, project.config())

    assert loopback.status == "warning"
    assert "no loopback of its own" in loopback.detail
    assert "connect to a port on this machine" in check.detail


@on_bubblewrap
def test_a_probe_that_does_nothing_does_not_pass(world):
    alter_the_command(world, lambda argv: [*argv[: argv.index("--")], "/bin/sh", "-c", "echo {}"])

    check = confinement(world)

    assert check.status == "failed"
    assert "could not even read its packet, write to its HOME, write to its checkout" in check.detail


@on_each_back_end()
def test_what_the_config_opens_on_purpose_is_a_warning(world):
    world.configure(sandbox='read = ["~/"]')

    check = confinement(world)

    assert check.status == "warning"
    assert check.detail == "sandbox.read or sandbox.write lets a step read your HOME."
