"""Each worker gives its agents the skills and MCP servers of its own machine, whichever froze the round's config."""

import json

import pytest

from tests.fleet.test_placement import install_special_agent


@pytest.mark.thorough
def test_a_worker_uses_its_own_skills_and_servers(cluster):
    special = '[harnesses.special]\nargv = ["special-agent"]\n[implementer]\nharness = "scripted"'
    cluster.configure(special, reviewers=['name = "general"\nharness = "special"\neffort = "low"'])
    plain, equipped = cluster.host("plain"), cluster.host("equipped")
    install_special_agent(cluster, equipped)
    (equipped.home / "house").mkdir()
    (equipped.home / "house/SKILL.md").write_text("---\ndescription: The house style.\n---\n")
    command = json.dumps(["sh", "-c", """read -r request; echo '{"jsonrpc": "2.0", "id": 1, "result": {}}'"""])
    for host, more in ((plain, ""), (equipped, '[harnesses.special]\nskills = ["~/house"]')):
        with host.config.open("a") as config:
            config.write(f"\n[mcp.of-{host.name}]\ncommand = {command}\n{more}\n")
    cluster.start(plain)
    cluster.add()
    cluster.until_waits("worker")

    cluster.start(equipped)
    cluster.until_waits("approval")

    implementer, reviewer = cluster.calls()
    assert "these servers: of-plain." in implementer.prompt
    assert "these servers: of-equipped." in reviewer.prompt
    assert "house: The house style." in reviewer.prompt
    assert reviewer.env["AGENT_FLOW_EFFORT"] == "low"
