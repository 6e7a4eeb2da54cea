"""The limits on a step's memory and processes."""

import pytest

from tests.support.marks import linux_only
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
@linux_only
def test_a_step_over_a_limit_is_ended_and_the_limit_is_named(world, limit, command):
    world.configure(sandbox=limit)
    world.script(implementer=[{"sh": command}])

    assert f"(sandbox.{limit.split()[0]})" in world.escalation()["summary"]
    world.script(implementer=[{"sh": "sleep 0.3"}])
    world.do("resolve", 1, "retry")
    assert world.do("resume", 1)["verdict"] == "approve"
