"""The harness for any other program. It gets the prompt on stdin, prints its reply on stdout and exits 0."""

import json
from collections.abc import Iterable

from orchestrator.domain.runs import Activity, Failure, Usage
from orchestrator.harnesses import failures
from orchestrator.harnesses.base import AgentRequest, AgentResult, Harness, Launch, Reader, narration
from orchestrator.harnesses.mcp import mcp_servers_json
from orchestrator.review.extraction import MAX_MESSAGE_BYTES, as_message


class CommandHarness(Harness):
    read_only_tools = (
        "If you have a shell, you can run git with the project's history, and whatever else changes no file in your "
        "working directory. The project's dependencies are not installed here, so its tests may not run."
    )

    def launch(self, request: AgentRequest) -> Launch:
        env = dict([request.key] if request.key else [])
        if request.url:
            env["AGENT_FLOW_BASE_URL"] = request.url
        if request.model:
            env["AGENT_FLOW_MODEL"] = request.model
        if request.effort:
            env["AGENT_FLOW_EFFORT"] = request.effort.level
        files = {}
        if request.servers:
            env["AGENT_FLOW_MCP_CONFIG"] = str(request.inside.home / "mcp.json")
            files["mcp.json"] = json.dumps(mcp_servers_json(request.servers))
        return Launch(request.config.argv[1:], f"{request.instructions}\n\n{request.prompt}", env, files)

    def reader(self, earlier: Usage) -> Reader:
        return _CommandReader()


class _CommandReader(Reader):
    def __init__(self) -> None:
        self.output = bytearray()
        self.in_reply = False

    def feed(self, line: bytes) -> Iterable[Activity]:
        self.output += line[: MAX_MESSAGE_BYTES + 1 - len(self.output)]
        self.in_reply = self.in_reply or b"{" in line
        return () if self.in_reply else narration(line[:1000].decode(errors="replace"))

    def finish(self, exit_code: int, stderr: str) -> AgentResult:
        text = as_message(bytes(self.output))
        if exit_code:
            # Stdout is the agent's own words. It is taken for the error only where it is one short line.
            error = stderr.strip() or (text if len(text) < 400 and "\n" not in text.strip() and "{" not in text else "")
            return AgentResult(failures.limit_notice(text) or failures.from_exit(exit_code, error))
        if len(self.output) > MAX_MESSAGE_BYTES:
            return AgentResult(Failure(kind="crash", message="its reply is over the limit of 16 MiB."))
        return AgentResult(text)
