"""Scripts for acp_agent.py."""

import json
from pathlib import Path

from tests.support.world import PYTHON

END = {"result": {"stopReason": "end_turn"}}


def argv(folder):
    return [str(PYTHON), "-IS", str(Path(__file__).with_name("acp_agent.py")), str(folder)]


def write_script(folder, script):
    (folder / "acp.json").write_text(json.dumps(script))


def received(folder, method):
    """The parameters of each request. With None, the client's answers."""
    messages = map(json.loads, (folder / "received.jsonl").read_text().splitlines())
    return [each.get("params", each) for each in messages if each.get("method") == method]


def update(name, **fields):
    return {"update": {"sessionUpdate": name, **fields}}


def says(reply, **fields):
    text = reply if isinstance(reply, str) else json.dumps(reply)
    return update("agent_message_chunk", content={"type": "text", "text": text}, **fields)


def costs(dollars, currency="USD"):
    return update("usage_update", used=100, size=1000, cost={"amount": dollars, "currency": currency})


def calls(kind, output="", status="completed", **fields):
    """A tool call, and the update that ends it."""
    content = [{"type": "content", "content": {"type": "text", "text": output}}]
    key = f"{kind}-{fields}"
    return [
        update("tool_call", toolCallId=key, title="A tool", kind=kind, **fields),
        update("tool_call_update", toolCallId=key, status=status, content=content),
    ]


def offers(**capabilities):
    return {"initialize": [[{"result": {"protocolVersion": 1, "agentCapabilities": capabilities}}]]}
