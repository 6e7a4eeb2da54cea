"""The table of back ends, and what happens when the sandbox does not work or is turned off."""

import os
from pathlib import Path
from typing import get_args

import pytest

from orchestrator.config.sandbox import SandboxConfig
from orchestrator.execution.command_result import CommandResult
from orchestrator.sandbox.backend import Access, StepFolders
from orchestrator.sandbox.backends import BACKENDS, is_sandbox_error
from orchestrator.sandbox.bubblewrap.user_namespaces import remedy
from orchestrator.sandbox.runner.routes import Network
from orchestrator.sandbox.runs import RunSpec
from orchestrator.sandbox.trial import try_in
from tests.support.back_ends import on_each_back_end, sandbox_of
from tests.support.marks import linux_only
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

    # Codex has a sandbox of its own, whose errors its harness reads. On Linux, srt needs bubblewrap installed.
    assert mentions <= {"sandbox/backends.py", "config/sandbox.py", "harnesses/codex.py", "sandbox/srt/install.py"}


@on_each_back_end(srt_in_ci=True)
@pytest.mark.parametrize(
    ("argv", "from_the_sandbox"), [(["/absent/program"], True), (["/bin/sh", "-c", "echo failed >&2; exit 1"], False)]
)
def test_a_back_ends_own_error_is_told_from_the_programs(world, argv, from_the_sandbox):
    access = Access(StepFolders(world.stage, world.stage, world.stage), writable=False)

    result, _, errors = try_in(sandbox_of(world), argv, access, {"PATH": os.defpath})

    assert result.exit_code
    assert is_sandbox_error(errors) == from_the_sandbox
    assert CommandResult(result.exit_code, errors, None).could_not_start == from_the_sandbox


@pytest.mark.parametrize("half", [{"network": Network()}, {"handle": BACKENDS[CONFINING[0]].handle}])
def test_a_run_cannot_be_half_confined(half):
    with pytest.raises(ValueError, match="both a handle and a network"):
        RunSpec(argv=("true",), cwd="/", timeout=1, stall_timeout=1, **half)


def test_doctor_warns_of_limits_that_the_back_end_does_not_enforce(machine):
    machine.configure(sandbox='backend = "none"\nprocesses = 10')

    assert "sandbox.memory and sandbox.processes need bubblewrap." in machine.flow("doctor", "--quick").out


@pytest.mark.parametrize("bwrap", [None, "#!/bin/sh\necho 'bwrap: No permissions to create new namespace' >&2; exit 1"])
@linux_only
def test_with_no_working_sandbox_a_run_refuses_until_none_is_chosen(machine, bwrap):
    (machine.bin / "bwrap").unlink(missing_ok=True)
    if bwrap:
        (machine.bin / "bwrap").write_text(bwrap)
        (machine.bin / "bwrap").chmod(0o755)

    error = machine.run(code=2)["error"]

    assert error["code"] == "no_sandbox"
    assert 'backend = "none"' in error["message"]
    assert ("user namespaces" if bwrap else "apt install bubblewrap") in error["message"]
    assert machine.do("status")["tasks"] == []
    assert machine.calls() == []
    assert not machine.do("doctor", code=1)["ok"]
    machine.configure(sandbox='backend = "none"')
    assert machine.run()["verdict"] == "approve"


@pytest.mark.parametrize("edit", ["echo mended >> greeting.txt", "touch new.txt", "rm other.txt"])
def test_with_no_sandbox_a_reviewer_that_changes_the_tree_voids_its_review(machine, edit):
    machine.configure(sandbox='backend = "none"')
    machine.script(reviewer=[{"sh": edit}])

    escalation = machine.escalation()

    assert escalation["kind"] == "incomplete_review"
    assert "its reply is void" in escalation["summary"]


@pytest.mark.parametrize(
    ("setting", "value", "advice"),
    [
        ("kernel/apparmor_restrict_unprivileged_userns", "1", "profile bwrap /made/up/bwrap"),
        ("kernel/apparmor_restrict_unprivileged_userns", "0", "In a container"),
        ("user/max_user_namespaces", "0", "sysctl user.max_user_namespaces"),
    ],
)
def test_the_reason_for_refused_namespaces_is_explained(tmp_path, setting, value, advice):
    (tmp_path / setting).parent.mkdir()
    (tmp_path / setting).write_text(f"{value}\n")

    assert advice in remedy(Path("/made/up/bwrap"), tmp_path)
