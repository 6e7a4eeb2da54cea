"""A running agent holds none of the daemon's threads."""

import json

import httpx
import pytest

from tests.support.marks import linux_only
from tests.support.processes import thread_count
from tests.support.world import until

AGENTS = 60


@pytest.mark.thorough
@linux_only
def test_with_sixty_agents_running_the_daemon_has_under_25_threads(world):
    # A shell script and not tests/support/agent.py, of which sixty would need a lot of memory and CPU.
    argv = ["sh", "-c", f"touch {world.stage}/running-$AGENT_FLOW_TASK; exec sleep 600"]
    waiting = f'[implementer]\nharness = "waiting"\n[harnesses.waiting]\nargv = {json.dumps(argv)}'
    world.configure(f"[limits]\nparallel = {AGENTS}\nawaiting_approval = 0\n{waiting}")
    for _ in range(AGENTS):
        world.do("add", "Wait")
    log = world.folder / "daemon.log"
    with log.open("wb") as file:
        daemon = world.spawn("serve", stdout=file, stderr=file)

    def all_are_running():
        assert daemon.poll() is None, log.read_text()
        return len(list(world.stage.glob("running-*"))) == AGENTS

    until(all_are_running, seconds=300, pause=0.2)
    console = world.do("console")
    headers = {"Authorization": f"Bearer {console['token']}"}
    status = httpx.get(f"{console['url']}/api/status", headers=headers, trust_env=False, timeout=60).json()

    assert status["counts"] == {"in_progress": AGENTS}
    assert thread_count(daemon.pid) < 25
