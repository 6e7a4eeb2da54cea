"""A back end is one entry in one table, and no code outside it knows how it works."""

import os
from typing import get_args

import pytest

from orchestrator.config.sandbox import SandboxConfig
from orchestrator.execution.command_result import CommandResult
from orchestrator.sandbox.backend import Access, Places
from orchestrator.sandbox.backends import BACKENDS, is_sandbox_error
from orchestrator.sandbox.runner.routes import Network
from orchestrator.sandbox.runs import Run, RunSecrets, RunSpec
from tests.support.world import ROOT

CONFINING = [key for key, backend in BACKENDS.items() if backend.confines]


def test_the_config_accepts_exactly_the_back_ends_in_the_table():
    assert set(get_args(SandboxConfig.model_fields["backend"].annotation)) == set(BACKENDS)


def test_only_its_own_package_and_the_tables_mention_bubblewrap():
    package = ROOT / "orchestrator"
    mentions = {
        str(file.relative_to(package))
        for file in package.rglob("*.py")
        if file.parent.name != "bubblewrap"
        and any(word in file.read_text().lower() for word in ("bwrap", "bubblewrap"))
    }

    # Codex has a sandbox of its own, whose errors its harness reads.
    assert mentions <= {"sandbox/backends.py", "config/sandbox.py", "harnesses/codex.py"}


@pytest.mark.parametrize("key", CONFINING)
@pytest.mark.parametrize(
    ("argv", "is_the_sandboxs"), [(["/absent/program"], True), (["/bin/sh", "-c", "echo failed >&2; exit 1"], False)]
)
def test_a_back_ends_own_error_is_told_from_the_programs(world, key, argv, is_the_sandboxs):
    sandbox = BACKENDS[key](SandboxConfig(), world.repo, (), world.folder / "state")
    wrapped = sandbox.wrap(argv, Access(Places(world.stage, world.stage, world.stage), writable=False))
    spec = RunSpec(argv=tuple(wrapped), cwd="/", timeout=60, stall_timeout=60, handle=sandbox.handle, network=Network())
    run = Run(world.folder / "run")

    run.start(spec, RunSecrets(env={"PATH": os.defpath}))

    assert run.wait().exit_code == 1
    assert is_sandbox_error(run.tail("stderr", 1000)) == is_the_sandboxs
    assert CommandResult(1, run.tail("stderr", 1000), None).could_not_start == is_the_sandboxs


@pytest.mark.parametrize("half", [{"network": Network()}, {"handle": BACKENDS[CONFINING[0]].handle}])
def test_a_run_cannot_be_half_confined(half):
    with pytest.raises(ValueError, match="both a handle and a network"):
        RunSpec(argv=("true",), cwd="/", timeout=1, stall_timeout=1, **half)


def test_doctor_warns_of_limits_that_the_back_end_does_not_enforce(machine):
    machine.configure(sandbox='backend = "none"\nprocesses = 10')

    assert "sandbox.memory and sandbox.processes need bubblewrap." in machine.flow("doctor", "--quick").out
