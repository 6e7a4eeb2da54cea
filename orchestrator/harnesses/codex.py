"""Codex CLI."""

import json
import os
import shlex
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from orchestrator.config.harness import HarnessConfig
from orchestrator.domain.runs import Activity, Failure, Usage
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
    tool_call,
)
from orchestrator.harnesses.codex_settings import effort_setting, mcp_tables, toml_value, without_skills
from orchestrator.harnesses.connection import Subscription, Variables
from orchestrator.review.reading import Command, ToolUse
from orchestrator.review.schemas import strict
from orchestrator.sandbox.runner.login_lease import Login

_AUTH_FILE = ("CODEX_HOME", ".codex", "auth.json")
_CHATGPT = ("https://chatgpt.com", "https://auth.openai.com")
_CONFIG = """\
approval_policy = "never"
project_doc_max_bytes = 0
check_for_update_on_startup = false
web_search = "disabled"
allow_login_shell = false
developer_instructions = {instructions}
{effort}
{provider}
[analytics]
enabled = false
[features]
plugins = false
apps = false
hooks = false
shell_snapshot = false
unbounded_connection_retries = false
{compression}
[skills]
include_instructions = false
[agents]
enabled = false
[shell_environment_policy]
exclude = ["CODEX_API_KEY"]
[projects.{checkout}]
trust_level = "untrusted"
{tables}
"""
_GATEWAY = """\
model_provider = "gateway"
[model_providers.gateway]
name = "{name}"
base_url = {url}
wire_api = "responses"
{credential}
"""


class Codex(Harness):
    key_variables = ("CODEX_API_KEY", "OPENAI_API_KEY")
    origin = "https://api.openai.com"
    url_variable = "OPENAI_BASE_URL"
    login_advice = 'For a subscription, run `codex login`, with cli_auth_credentials_store = "file".'
    final_events = ("turn.completed", "turn.failed")
    read_only_tools = (
        "You have a shell, and git with the project's history. Do not write a file, not even in /tmp, or use the "
        "network. The project's dependencies are not installed here, so its tests may not run."
    )

    def saved_variables(self, table: HarnessConfig) -> Variables:
        """Its config's endpoint, with only the keys that Codex would send there."""
        file = Path(os.environ.get("CODEX_HOME") or "~/.codex").expanduser() / "config.toml"
        with suppress(OSError, ValueError, AttributeError, TypeError):
            config = tomllib.loads(file.read_text("utf-8-sig"))
            chosen = config.get("model_providers", {}).get(config.get("model_provider"), {})
            ours, its = [table.key_env] if table.key_env else self.key_variables, chosen.get("env_key")
            if its in ours and os.environ.get(its, "").strip() and chosen.get("base_url") and not table.base_url:
                return {self.url_variable: str(chosen["base_url"])} | {name: "" for name in ours if name != its}
            takes_any_key = chosen.get("requires_openai_auth") and not its
            if url := chosen.get("base_url") if takes_any_key else config.get("openai_base_url"):
                return {self.url_variable: str(url)}
        return {}

    def stored_key(self, model: str | None) -> tuple[str, str] | None:
        file, login = read_cli_file(*_AUTH_FILE)
        key = login.get("OPENAI_API_KEY")
        return (file, key) if isinstance(key, str) and key and not login.get("tokens") else None

    def subscription(self, config: HarnessConfig, model: str | None) -> Subscription | None:
        file, saved_login = read_cli_file(*_AUTH_FILE)
        tokens = [f"tokens/{name}_token" for name in ("id", "access", "refresh")]
        copied_keys = ("auth_mode", "tokens", "last_refresh")
        login = Login(file, ".codex/auth.json", copied_keys, tokens, ["last_refresh"], ["tokens/account_id"])
        return Subscription(login, _CHATGPT) if login.secrets(saved_login) else None

    def launch(self, request: AgentRequest) -> Launch:
        # Codex knows Azure by this name, since it cannot by our gateway's address.
        url, name = request.url, "Azure" if request.connection.provider == "azure" else "gateway"
        credential = "requires_openai_auth = true" if request.login else 'env_key = "CODEX_API_KEY"'
        gateway = _GATEWAY.format(name=name, url=toml_value(request.api_url("/v1")), credential=credential)
        prompt, skills = without_skills(request.prompt)
        config = _CONFIG.format(
            effort=effort_setting(request),
            tables=mcp_tables(request) + skills,
            instructions=toml_value(request.instructions),
            provider=gateway if url else "",
            compression="enable_request_compression = false" if url else "",
            checkout=toml_value(str(request.inside.checkout)),
        )
        args = ["exec", *request.config.args, "--json", "--ignore-rules", "--skip-git-repo-check"]
        # An agent that may write is confined by our sandbox alone. Codex's own would block git and package indexes.
        # So is any agent under srt, inside which no other sandbox can start.
        is_nested = request.may_nest and not request.writable
        args += ["--sandbox", "read-only"] if is_nested else ["--dangerously-bypass-approvals-and-sandbox"]
        if request.model:
            args += ["--model", request.model]
        if request.session:
            args += ["resume", request.session]
        return Launch(
            [*args, "--output-schema", str(request.inside.home / "reply.schema.json"), "-"],
            prompt,
            env={"CODEX_API_KEY": request.key[1]} if request.key else {},
            home_files={
                ".codex/config.toml": config,
                "reply.schema.json": json.dumps(strict(request.schema)),
            },
            # Check first that Codex's sandbox can start inside ours. If it cannot, every command fails while Codex
            # exits 0, and the reviewer would have read nothing.
            probe=("sandbox", "--", "true") if is_nested and not request.session else (),
        )

    def reader(self, earlier: Usage) -> Reader:
        return _CodexReader(earlier)


class _CodexReader(EventReader):
    def __init__(self, earlier: Usage) -> None:
        super().__init__()
        self.earlier = earlier
        self.tokens: Json | None = None
        self.error: str | None = None
        self.sandbox_error: str | None = None
        self.ran_a_command = False

    def on_event(self, event: Json) -> Iterator[Activity]:
        item = event.get("item") or {}
        match event.get("type"), item.get("type"):
            case "thread.started", _:
                self.session, self.reports_tools = event["thread_id"], True
            case "item.completed", "agent_message":
                self.text = item["text"]
                yield from narration(self.text)
            case "item.started", "command_execution":
                self.text = ""
                yield tool_call("run", item)
            case "item.completed", "command_execution":
                output = item.get("aggregated_output") or ""
                if item.get("exit_code") and output.startswith("bwrap: "):
                    self.sandbox_error = output
                else:
                    self.ran_a_command = True
            case "item.started", "mcp_tool_call":
                self.text = ""
                yield tool_call(f"mcp__{item['server']}__{item['tool']}", item.get("arguments") or {})
            case "item.completed", "file_change":
                self.text = ""
                yield from (tool_call("edit", change) for change in item["changes"])
            case "error", _:  # Not fatal: runs that go on to succeed print these too.
                yield notice(event["message"])
            case "turn.failed", _:
                self.error = event["error"]["message"]
            case "turn.completed", _:
                self.tokens = event.get("usage") or {}

    def tool_uses_in(self, event: Json) -> Iterator[ToolUse]:
        item = event.get("item") or {}
        if (event["type"], item.get("type"), item.get("exit_code")) == ("item.completed", "command_execution", 0):
            # Codex reports the whole command line, as in `/bin/bash -c 'cat a.py'`.
            yield Command(" ".join(shlex.split(item["command"])), item["aggregated_output"] or "")

    def finish(self, exit_code: int, stderr: str) -> AgentResult:
        if self.error is not None:
            return AgentResult(failures.classify(self.error), session=self.session)
        if self.tokens is None:
            return AgentResult(failures.from_exit(exit_code, stderr), session=self.session)
        usage = Usage.of(
            max(self.tokens.get("input_tokens", 0) - self.earlier.input_tokens, 0),
            max(self.tokens.get("output_tokens", 0) - self.earlier.output_tokens, 0),
            cached=max(self.tokens.get("cached_input_tokens", 0) - self.earlier.cached_tokens, 0),
        )
        if self.sandbox_error and not self.ran_a_command:
            message = f"Codex's own sandbox did not start, so it could read nothing. {self.sandbox_error}"
            return AgentResult(Failure(kind="environment", message=message), usage, self.session)
        return AgentResult(self.text, usage, self.session)
