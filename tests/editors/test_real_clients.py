"""The real claude and codex use the server, each set up by its line in the manual. Only their model is scripted."""

import json
import re
import subprocess
import sys

import pytest

from tests.support.clis import BIN, KEY, MODELS, shell
from tests.support.marks import cases, linux_only
from tests.support.world import ROOT, rejecting, until

CODEX_CONFIG = """
model = "{model}"
model_provider = "scripted"
check_for_update_on_startup = false
[model_providers.scripted]
name = "scripted"
base_url = "{url}/v1"
wire_api = "responses"
env_key = "MADE_UP_KEY"
[analytics]
enabled = false
[features]
plugins = false
apps = false
"""
# In place of a person, who takes longer to type than the server does to start, and says yes to each call.
UNATTENDED_CODEX = ["-c", "mcp_servers.agent-flow.required=true"]
UNATTENDED_CODEX += ["-c", 'mcp_servers.agent-flow.default_tools_approval_mode="approve"']


@pytest.fixture
def author(world, model):
    for name in ("claude", "codex", "node"):
        (world.bin / name).symlink_to(BIN / name)
    (world.bin / "agent-flow").write_text(f'#!/bin/sh\nexec {sys.executable} -m orchestrator "$@"\n')
    (world.bin / "agent-flow").chmod(0o755)
    (world.home / ".codex").mkdir()
    (world.home / ".codex/config.toml").write_text(CODEX_CONFIG.format(model=MODELS["codex"], url=model.url))
    world.configure('[reviewer]\nharness = "scripted"')
    world.commit({"agent-flow.toml": (world.repo / "agent-flow.toml").read_text()})
    world.write({"greeting.txt": "hello\n"})
    return world


def run(*argv):
    done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stdout + done.stderr


def set_up(cli):
    run("sh", "-c", re.search(rf"(?m)^{cli} mcp add .*", (ROOT / "docs/editors.md").read_text())[0])


def tool(cli, name, **arguments):
    if cli == "codex":
        return {"namespace": "mcp__agent_flow", "tool": name, "input": arguments}
    return {"tool": f"mcp__agent-flow__{name}", "input": arguments}


def converse(model, cli, *turns, with_server=True):
    """Plays the turns, and returns the text that the model was given for each."""
    model.turns["reviewer"], model.requests["reviewer"] = [*turns, {"text": "Done."}], []
    if cli == "codex":
        run("codex", "exec", "--sandbox", "workspace-write", *UNATTENDED_CODEX * with_server, "Go on.")
        items = model.requests["reviewer"][-1]["input"]
        return [text_of(item["output"]) for item in items if item.get("type") == "function_call_output"]
    settings = [f"ANTHROPIC_BASE_URL={model.url}", f"ANTHROPIC_API_KEY={KEY}"]
    quiet = ["CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1", "DISABLE_AUTOUPDATER=1"]
    run("env", *settings, *quiet, "claude", "-p", "Go on.", "--allowedTools", "mcp__agent-flow")
    messages = [each["content"] for each in model.requests["reviewer"][-1]["messages"]]
    blocks = [block for content in messages if isinstance(content, list) for block in content]
    return [text_of(block["content"]) for block in blocks if block["type"] == "tool_result"]


def text_of(content):
    return content if isinstance(content, str) else "".join(part["text"] for part in content)


def json_in(text):
    assert "{" in text, text
    return json.JSONDecoder().raw_decode(text, text.index("{"))[0]


@pytest.mark.parametrize("cli", ["claude", "codex"])
def test_an_agent_queues_a_task_follows_it_and_has_its_work_reviewed(author, model, cli):
    author.monkeypatch.setenv("XDG_STATE_HOME", str(author.folder / "state"))
    author.script(reviewer=[rejecting()])
    set_up(cli)

    turns = [
        tool(cli, "add_task", text="Greet in French"),
        tool(cli, "show_task", id=1, wait_seconds=30),
        tool(cli, "status"),
        tool(cli, "review"),
    ]
    added, shown, status, review = map(json_in, converse(model, cli, *turns))

    assert "No daemon is running" in added["notice"]
    assert shown == added
    assert status == author.do("status") | {"today": status["today"]}
    assert review["verdict"] == "request_changes"
    assert review["findings"][0]["issue"] == "The greeting has no name in it."
    assert author.do("audit", "log", 1)["events"][0]["actor"].startswith(f"mcp:{cli}")


@pytest.mark.thorough
@pytest.mark.parametrize("cli", ["claude", "codex"])
def test_a_review_survives_the_clients_timeout_and_its_exit(author, model, cli):
    author.script(reviewer=[rejecting(wait_for="go")])
    set_up(cli)
    config = author.home / ".codex/config.toml"
    patient = config.read_text()
    config.write_text(patient.replace("[mcp_servers.agent-flow]", "[mcp_servers.agent-flow]\ntool_timeout_sec = 10"))
    author.monkeypatch.setenv("MCP_TOOL_TIMEOUT", "10000")

    [answer] = converse(model, cli, tool(cli, "review", wait_seconds=600))
    assert "timed out" in answer

    until(author.calls)
    config.write_text(patient)
    author.monkeypatch.delenv("MCP_TOOL_TIMEOUT")
    (author.stage / "go").touch()
    [answer] = converse(model, cli, tool(cli, "review"))
    assert json_in(answer)["verdict"] == "request_changes"
    assert len(author.calls()) == 1


@pytest.mark.parametrize("writable", cases(["nothing", "state", "both"], thorough=["state", "both"]))
def test_review_in_the_sandbox_of_codex_says_what_to_do_and_keeps_its_keys(author, model, writable):
    author.do("status")
    state = author.state.parent
    folders = {"nothing": [], "state": [state], "both": [state, author.repo / ".git"]}[writable]
    config = author.home / ".codex/config.toml"
    roots = f"writable_roots = {json.dumps(list(map(str, folders)))}"
    config.write_text(f"{config.read_text()}[sandbox_workspace_write]\nexclude_slash_tmp = true\n{roots}\n")
    author.monkeypatch.setenv("TMPDIR", str(author.stage))
    turn = shell("codex", f"{author.bin}/agent-flow review --json")
    turn["input"] |= {"yield_time_ms": 30_000, "login": False}

    [answer] = converse(model, "codex", turn, with_server=False)

    result = json_in(answer)
    assert result.keys() == {"verdict", "error", "target", "coverage", "findings"}
    assert result["error"]["code"] == "no_access"
    assert "agent-flow mcp" in result["error"]["message"]
    assert author.calls() == []


@pytest.mark.parametrize("variable", ["CODEX_SANDBOX", "SANDBOX_RUNTIME"])
@linux_only
def test_a_sandbox_that_cannot_start_inside_an_agents_is_no_reason_to_turn_ours_off(machine, variable):
    (machine.bin / "bwrap").unlink()
    (machine.bin / "bwrap").symlink_to(machine.bin / "false")
    machine.write({"greeting.txt": "hello\n"})
    machine.monkeypatch.setenv(variable, "1")

    error = machine.do("review", code=2)["error"]

    assert error["code"] == "no_sandbox"
    assert "agent-flow mcp" in error["message"]
    assert 'backend = "none"' not in error["message"]
