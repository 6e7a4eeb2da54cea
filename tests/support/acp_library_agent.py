"""An agent on the protocol's own library, which must be signed in. Each turn costs a quarter of a dollar."""

import asyncio
import json
import os
import sys
from pathlib import Path

import acp
from acp import schema

ROLE, REPLIES = os.environ.get("AGENT_FLOW_ROLE"), json.loads(sys.argv[1])
EDITS = {"implementer": ("greeting.txt", "warm hello\n"), "gardener": ("AGENTS.md", "We say hello\n")}


class Agent:
    is_signed_in = False

    def on_connect(self, client):
        self.client = client

    async def initialize(self, **_):
        return schema.InitializeResponse(
            protocol_version=1, auth_methods=[schema.AuthMethodAgent(id="key", name="Key")]
        )

    async def authenticate(self, **_):
        self.is_signed_in = True

    async def new_session(self, cwd, **_):
        if not self.is_signed_in:
            raise acp.RequestError.auth_required()
        self.checkout = Path(cwd)
        return schema.NewSessionResponse(session_id="s1")

    async def prompt(self, session_id, **_):
        if ROLE in EDITS:
            name, content = EDITS[ROLE]
            (self.checkout / name).write_text(content)
        reads = [
            schema.ToolCallStart(
                tool_call_id=path.name,
                title="Read",
                kind="read",
                status="completed",
                locations=[schema.ToolCallLocation(path=str(path))],
            )
            for path in (*self.checkout.glob("*.txt"), Path(os.environ["AGENT_FLOW_PACKET"], "diff.patch"))
        ]
        reply = schema.TextContentBlock(text=json.dumps(REPLIES["writer" if ROLE in EDITS else "reviewer"]))
        tokens = schema.CumulativeUsage(total_tokens=1050, input_tokens=1000, output_tokens=50)
        cost = schema.Cost(amount=0.25, currency="USD")
        usage = schema.UsageUpdate(used=9, size=99, cost=cost, cumulative_usage=tokens)
        for update in (*reads, schema.AgentMessageChunk(content=reply), usage):
            await self.client.session_update(session_id=session_id, update=update)
        return schema.PromptResponse(stop_reason="end_turn")


asyncio.run(acp.run_agent(Agent()))
