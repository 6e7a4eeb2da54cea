"""Claude Code."""

import json
from collections.abc import Iterator
from dataclasses import replace

from orchestrator.config.harness import HarnessConfig, Prices
from orchestrator.domain.runs import Activity, Failure, FailureKind, Quota, Usage
from orchestrator.harnesses import failures
from orchestrator.harnesses.base import (
    AgentRequest,
    AgentResult,
    EventReader,
    Harness,
    Json,
    Launch,
    Reader,
    narration,
    notice,
    read_cli_file,
    text_of,
    tool_call,
)
from orchestrator.harnesses.connection import Connection, Variables, matching
from orchestrator.harnesses.mcp import mcp_servers_json
from orchestrator.review.reading import FileRead, Search, ToolUse

_OAUTH = "CLAUDE_CODE_OAUTH_TOKEN"
_MODEL_NAMES = r"ANTHROPIC_(MODEL|SMALL_FAST_MODEL|DEFAULT_[A-Z]+_MODEL|BEDROCK_REGION_PREFIX)"
_PROVIDER_SETTINGS = r"(ANTHROPIC|AWS|GOOGLE|GCLOUD|CLOUD_ML|VERTEX_REGION|CLAUDE_CODE_(USE|SKIP))_\w+"
_URL_VARIABLES = {
    None: ["ANTHROPIC_BASE_URL"],
    # With the second, its look-up of the account's models goes to the same place, and not to another of AWS's hosts.
    "bedrock": ["ANTHROPIC_BEDROCK_BASE_URL", "AWS_ENDPOINT_URL"],
    "vertex": ["ANTHROPIC_VERTEX_BASE_URL"],
}
_ENV = {
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
    "CLAUDE_CODE_DISABLE_ATTACHMENTS": "1",  # Otherwise `@path` in a task's text would inline that file.
    "CLAUDE_CODE_NO_MODEL_FALLBACK": "1",
    "DISABLE_AUTOUPDATER": "1",
    "DISABLE_TELEMETRY": "1",
    "DISABLE_ERROR_REPORTING": "1",
}
# The second line of flags keeps a repository's hooks, MCP servers and key helper from running.
_COMMON = (
    "-p", "--output-format", "stream-json", "--verbose", "--permission-mode", "dontAsk",
    "--setting-sources", "", "--strict-mcp-config", "--disable-slash-commands",
    "--exclude-dynamic-system-prompt-sections",
)  # fmt: skip
# Safe mode is a second guard against the same, but it turns our own MCP servers off too.
_WITHOUT_SAFE_MODE = {"CLAUDE_CODE_DISABLE_CLAUDE_MDS": "1"}
_ALL_TOOLS = "Bash,Read,Edit,Write,Grep,Glob"
_WRITABLE_FLAGS = ("--tools", _ALL_TOOLS)
_READ_ONLY_FLAGS = ("--restricted", "--tools", "Read,Grep,Glob", "--disallowedTools", "Bash,Edit,Write,NotebookEdit")
_ERRORS: dict[str, FailureKind] = {
    "authentication_failed": "auth",
    "billing_error": "limit",
    "prompt_too_long": "context",
    "budget_exhausted": "budget",
}


class Claude(Harness):
    key_variables = ("ANTHROPIC_API_KEY", _OAUTH)
    bearer_variable = "ANTHROPIC_AUTH_TOKEN"
    origin = "https://api.anthropic.com"
    url_variable = "ANTHROPIC_BASE_URL"
    login_advice = "For a subscription, `claude setup-token` makes the second."
    reports_cost = True
    assumed_prices = Prices(input=6.25, cached=0.5, output=25)
    final_events = ("result",)

    def is_login(self, key: tuple[str, str]) -> bool:
        return key[0] == _OAUTH or key[1].startswith("sk-ant-oat")

    def saved_variables(self, table: HarnessConfig) -> Variables:
        env = read_cli_file("CLAUDE_CONFIG_DIR", ".claude", "settings.json")[1].get("env")
        settings = {name: str(value or "") for name, value in env.items()} if isinstance(env, dict) else {}
        # The keys there are for the endpoint there, and not for a table's own gateway.
        return matching(settings, self.url_variable if table.base_url and not table.provider else _PROVIDER_SETTINGS)

    def with_model_names(self, connection: Connection, variables: Variables) -> Connection:
        """They belong with the endpoint that the variables name, and not with a table's own gateway."""
        if connection.provider or (connection.endpoint and connection.endpoint.named_by == self.url_variable):
            return replace(connection, env={**matching(variables, _MODEL_NAMES), **connection.env})
        return connection

    def launch(self, request: AgentRequest) -> Launch:
        args = [*request.config.args, *_COMMON, *(_WRITABLE_FLAGS if request.writable else _READ_ONLY_FLAGS)]
        if allowed := [_ALL_TOOLS] * request.writable + [f"mcp__{server.name}" for server in request.servers]:
            args += ["--allowedTools", ",".join(allowed)]
        args += ["--add-dir", str(request.inside.packet), "--json-schema", json.dumps(request.schema)]
        args += ["--append-system-prompt-file", str(request.inside.home / "instructions.md")]
        env = dict(_ENV)
        if any(word.startswith("--fallback-model") for word in request.config.args):
            del env["CLAUDE_CODE_NO_MODEL_FALLBACK"]
        if request.servers:
            args += ["--mcp-config", json.dumps(mcp_servers_json(request.servers))]
            env |= _WITHOUT_SAFE_MODE | {"MCP_TIMEOUT": f"{max(s.timeout for s in request.servers) * 1000:.0f}"}
        else:
            args += ["--safe-mode"]
        if request.effort:  # Claude leaves it out for a model that takes none.
            args += ["--effort", request.effort.level]
        if request.model:
            args += ["--model", request.model]
        if request.session:
            args += ["--resume", request.session]
        if request.budget_usd is not None:
            args += ["--max-budget-usd", f"{max(request.budget_usd, 0) + 1e-6:.6f}"]
        if request.key:
            usual = _OAUTH if self.is_login(request.key) else "ANTHROPIC_API_KEY"
            env[request.connection.key_variable or usual] = request.key[1]
        if request.url:
            env |= dict.fromkeys(_URL_VARIABLES[request.connection.provider], request.api_url(""))
        return Launch(args, request.prompt, env, {"instructions.md": request.instructions})

    def reader(self, earlier: Usage) -> Reader:
        return _ClaudeReader(earlier)


class _ClaudeReader(EventReader):
    def __init__(self, earlier: Usage) -> None:
        super().__init__()
        self.earlier = earlier
        self.result: Json | None = None
        self.error: str | None = None
        self.rejected: Json | None = None
        self.counted: str | None = None

    def on_event(self, event: Json) -> Iterator[Activity]:
        self.session = event.get("session_id", self.session)
        match event.get("type"):
            case "assistant":
                self.error, self.reports_tools = event.get("error"), True
                self._count(event["message"])
                for block in event["message"]["content"]:
                    if block["type"] == "text":
                        yield from narration(block["text"])
                    elif block["type"] == "tool_use" and block["name"] == "StructuredOutput":
                        self.text = json.dumps(block["input"])
                    elif block["type"] == "tool_use":
                        yield tool_call(block["name"], block["input"])
            case "system" if event.get("subtype") == "api_retry":
                yield notice(f"retrying after a provider error ({event.get('error_status') or 'no answer'})")
                self._note_retry(event)
            case "rate_limit_event":
                info = event["rate_limit_info"]
                self.rejected = info if info.get("status") == "rejected" else None
                windows = (info.get("unifiedWindows") or {"only": info}).values()
                self.quotas = [
                    Quota(used=w["utilization"], resets_at=w["resetsAt"]) for w in windows if "utilization" in w
                ]
            case "result":
                self.result = event

    def tool_uses_in(self, event: Json) -> Iterator[ToolUse]:
        for block in event["message"]["content"] if event["type"] in ("assistant", "user") else ():
            if block["type"] == "tool_use":
                self.open_calls[block["id"]] = block["name"], block["input"]
            elif block["type"] == "tool_result":
                name, arguments = self.open_calls.pop(block["tool_use_id"])
                if name == "Read" and not block.get("is_error"):
                    yield FileRead(str(arguments["file_path"]), text_of(block["content"]))
                elif name == "Grep" and not block.get("is_error"):
                    yield Search(str(arguments.get("path") or "."), text_of(block["content"]))

    def _note_retry(self, event: Json) -> None:
        """Claude would spend three minutes on a wrong key. Its first retry may follow the renewal of a token."""
        if event.get("error") == "authentication_failed" and event["attempt"] > 1:
            message = f"its credential was refused ({event.get('error_status') or 'no token could be had'})."
            self.refusal = Failure(kind="auth", message=message)

    def _count(self, message: Json) -> None:
        """Count a message's usage once. Each of its blocks arrives as a separate event that repeats the usage."""
        if message.get("id") != self.counted:
            self.counted = message.get("id")
            self.so_far = (self.so_far + _usage(message.get("usage") or {}, None)).but(unpriced_runs=1)

    def finish(self, exit_code: int, stderr: str) -> AgentResult:
        if self.result is None:
            return AgentResult(failures.from_exit(exit_code, stderr), self.so_far, self.session)
        total = self.result.get("total_cost_usd")
        # In a resumed conversation the cost is a running total, though the tokens are not.
        cost = None if total is None else max(total - self.earlier.known_cost_usd, 0)
        return AgentResult(self._reply(self.result), _usage(self.result.get("usage") or {}, cost), self.session)

    def _reply(self, result: Json) -> str | Failure:
        if result.get("subtype") == "error_max_structured_output_retries":
            return self.text  # Return its last attempt, which our own checks will repair or send back.
        if not result.get("is_error"):
            structured = result.get("structured_output")
            return result.get("result") or "" if structured is None else json.dumps(structured)
        # API errors arrive with the subtype "success".
        message = result.get("result") or " ".join(result.get("errors") or [str(result.get("subtype"))])
        failure = failures.classify(message, result.get("api_error_status"))
        if self.rejected:
            return failure.but(kind="limit", resets_at=self.rejected.get("resetsAt") or failure.resets_at)
        return failure.but(
            kind=_ERRORS.get(result.get("terminal_reason", "")) or _ERRORS.get(self.error or "", failure.kind)
        )


def _usage(tokens: Json, cost: float | None) -> Usage:
    cached = tokens.get("cache_read_input_tokens") or 0
    fresh = (tokens.get("input_tokens") or 0) + (tokens.get("cache_creation_input_tokens") or 0)
    return Usage.of(fresh + cached, tokens.get("output_tokens") or 0, cost, cached)
