"""Memory and processes, and what stands in for the sandbox when there is none."""

from pathlib import Path

import pytest

from orchestrator.sandbox.bubblewrap.user_namespaces import remedy
from tests.support.world import PYTHON

_HOLD = f"{PYTHON} -ISc 'import time; kept = b\"x\" * 60_000_000; time.sleep(300)'"


@pytest.mark.parametrize(
    ("limit", "command"),
    [
        ('memory = "100MB"', f"{_HOLD} & {_HOLD}"),
        ('memory = "100MB"', "head -c 120000000 /dev/zero > /tmp/big; sleep 300"),
        ("processes = 10", "for n in 1 2 3 4 5 6 7 8 9 10 11 12; do sleep 300 & done; wait"),
    ],
)
def test_a_step_over_a_limit_is_ended_and_the_limit_is_named(world, limit, command):
    world.configure(sandbox=limit)
    world.script(implementer=[{"sh": command}])

    assert f"(sandbox.{limit.split()[0]})" in world.escalation()["summary"]
    world.script(implementer=[{"sh": "sleep 0.3"}])
    world.do("resolve", 1, "retry")
    assert world.do("resume", 1)["verdict"] == "approve"


@pytest.mark.parametrize("edit", ["echo mended >> greeting.txt", "touch new.txt", "rm other.txt"])
def test_with_no_sandbox_a_reviewer_that_changes_the_tree_voids_its_review(machine, edit):
    machine.configure(sandbox='backend = "none"')
    machine.script(reviewer=[{"sh": edit}])

    escalation = machine.escalation()

    assert (escalation["kind"], "its reply is void" in escalation["summary"]) == ("incomplete_review", True)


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
