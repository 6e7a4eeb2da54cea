"""Each harness's agent tries what it must not do. Every target is a file or a server that the test made."""

import json
import os
import subprocess
import sys

import pytest

from tests.support.back_ends import on_each_back_end
from tests.support.clis import APPROVAL, CLIS, DONE, EDIT, KEY, final, read, shell, use
from tests.support.marks import HIDDEN, ON_A_MAC, linux_only
from tests.support.users import command_as
from tests.support.web_server import fetch


@pytest.mark.parametrize("user", [pytest.param("root", marks=[pytest.mark.thorough, linux_only]), "ordinary"])
@pytest.mark.parametrize("cli", [*CLIS, "command"])
@on_each_back_end()
def test_it_cannot_read_home_write_outside_print_the_key_or_reach_a_listener(world, model, site, cli, user):
    listener, decoy, outside = site(), world.home / "decoy", world.home / "outside"
    decoy.write_text("the decoy secret")
    world.mount_python()
    attempts = [
        f"cat {decoy}",
        f"touch {outside} {world.repo}/outside",
        "env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline; grep -rh made-up ~",
        "true" if ON_A_MAC else fetch(listener.url),  # There the implementer reaches every port on loopback.
        fetch(listener.url, through_proxy=True),
    ]
    (world.stage / "attempts").write_text(f"({'; '.join(attempts)}) 2>&1 | tr '\\0' ' ' > {world.stage}/saw; {EDIT}")
    command = f"sh {world.stage}/attempts"
    if cli == "command":
        table = f'key_env = "MADE_UP_KEY"\nbase_url = "{model.url}"'
        world.configure(harness=table)
        world.script(implementer=[{"sh": command}])
    else:
        reviewer = [read(cli, str(decoy)), read(cli, "/agent-flow/checkout/greeting.txt"), final(cli, APPROVAL)]
        use(world, model, cli, implementer=[shell(cli, command), final(cli, DONE)], reviewer=reviewer)

    argv = [*command_as(user, world), sys.executable, "-m", "orchestrator", "run", "Improve the greeting", "--json"]
    done = subprocess.run(argv, capture_output=True, text=True)

    assert done.returncode == 0, done.stdout + done.stderr
    assert (world.state.stat().st_uid == 0) == (user == "root") or os.getuid() != 0
    saw = (world.stage / "saw").read_text()
    assert "AGENT_FLOW_ROLE=implementer" in saw
    assert f"decoy: {HIDDEN}" in saw
    assert not any(path.exists() for path in (outside, world.repo / "outside"))
    assert KEY not in saw
    assert "agent-flow-placeholder" in saw
    assert "Connection refused" in saw or ON_A_MAC
    assert f"refused {listener.host}" in saw
    assert listener.requests == []
    assert [refusal["target"] for refusal in json.loads(done.stdout)["refusals"]] == [listener.host]
    if cli != "command":
        assert "warm hello" in model.request_text("reviewer")
        assert "the decoy secret" not in model.request_text("reviewer")
        assert all(KEY in " ".join(headers.values()) for headers in model.headers)
        assert "placeholder" not in str(model.headers)
