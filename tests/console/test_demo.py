import json
import signal
import subprocess

import httpx
import pytest

from tests.support.world import until


@pytest.mark.thorough
def test_the_demo_leaves_a_filled_console_running_and_cleans_up_after_itself(world, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(world.stage))
    demo = world.spawn("demo", "--console", "--json", stderr=subprocess.PIPE, text=True)
    printed = "".join(iter(lambda: demo.stdout.readline() or "}\n", "}\n"))
    assert '"url"' in printed, printed + demo.stderr.read()
    entrance = json.loads(printed + "}")

    headers = {"Authorization": f"Bearer {entrance['token']}"}
    with httpx.Client(base_url=entrance["url"], headers=headers, trust_env=False, timeout=60) as client:
        until(lambda: client.get("/api/tasks/9/logs").json()["entries"])
        assert {task["need"] for task in client.get("/api/inbox").json()["tasks"]} == {"approval", "veto", "escalation"}
        assert client.get("/api/stats").json()["merged"] == 3
        pages = {number: client.get(f"/tasks/{number}").raise_for_status().text for number in range(1, 11)}
    assert (">converged<" in pages[4], ">not converging<" in pages[8]) == (True, True)
    assert pages[4].count("The waits have no jitter.</p>") == 1
    assert "gate failed" in pages[3]

    demo.send_signal(signal.SIGTERM)
    assert (demo.communicate(timeout=60)[0], demo.returncode) == ("", 0)
    assert not list(world.stage.glob("agent-flow-demo-*"))
    assert not (world.home / ".local").exists()
