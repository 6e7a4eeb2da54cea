"""Gemini CLI."""

import json
import os
import re
from collections.abc import Iterable, Iterator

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
from orchestrator.harnesses.connection import Subscription, Variables
from orchestrator.harnesses.gemini_settings import effort_settings, mcp_policy, mcp_settings
from orchestrator.review.reading import FileRead, Search, ToolUse
from orchestrator.sandbox.runner.login_lease import Login
from orchestrator.sandbox.runs import MAX_LINE_BYTES

_LOGIN = ".gemini/oauth_creds.json"
_GOOGLE = ("https://cloudcode-pa.googleapis.com", "https://oauth2.googleapis.com")
_PROJECT = ("GOOGLE_CLOUD_PROJECT", "GOOGLE_CLOUD_PROJECT_ID")
_SETTINGS: Json = {
    "privacy": {"usageStatisticsEnabled": False},
    "telemetry": {"enabled": False},
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
    "advanced": {"ignoreLocalEnv": True},
    "skills": {"enabled": False},
    # Otherwise a change could hide its own files from the reviewer with an ignore file.
    "context": {"fileFiltering": {"respectGitIgnore": False, "respectGeminiIgnore": False}},
}
# Neither `default` nor `plan` mode is read-only: a headless run may leave plan mode and then write.
_READ_ONLY_POLICY = """\
[[rule]]
toolName = "*"
decision = "deny"
priority = 900
[[rule]]
toolName = ["read_file", "list_directory", "glob", "grep_search"]
decision = "allow"
priority = 950
"""
_PART_READ = re.compile(r"Read lines (\d+)-(\d+) of ")
_NO_KEY_EXIT = 41
_STATUS_BY_EXIT = {status % 256: status for status in (400, 401, 402, 403, 408, 413, 429, 500, 502, 503, 504, 529)}


class Gemini(Harness):
    key_variables = ("GEMINI_API_KEY",)
    final_events = ("result",)
    repository_config = (".gemini", "GEMINI.md")
    origin = "https://generativelanguage.googleapis.com"
    url_variable = "GOOGLE_GEMINI_BASE_URL"
    login_advice = "Signing in with Google works only with an organisation's Code Assist licence."

    def saved_variables(self, table: HarnessConfig) -> Variables:
        """The way of signing in that the user has chosen in Gemini wins over the switch for Vertex AI."""
        match read_cli_file("GEMINI_CLI_HOME", "", ".gemini/settings.json")[1]:
            case {"security": {"auth": {"selectedType": "gemini-api-key" | "oauth-personal"}}}:
                return {"GOOGLE_GENAI_USE_VERTEXAI": ""}
        return {}

    def subscription(self, config: HarnessConfig, model: str | None) -> Subscription | None:
        """Google never rotates the refresh token, so it is not copied back and runs can share the login at once."""
        file, saved_login = read_cli_file("GEMINI_CLI_HOME", "", _LOGIN)
        tokens = ("access_token", "id_token", "refresh_token")
        login = Login(file, _LOGIN, (), tokens, ["expiry_date"], ["refresh_token"], takes_turns=False)
        return Subscription(login, _GOOGLE) if login.secrets(saved_login) and not config.base_url else None

    def launch(self, request: AgentRequest) -> Launch:
        args = [
            *request.config.args,
            "-o",
            "stream-json",
            "--skip-trust",
            "--include-directories",
            str(request.inside.packet),
        ]
        if request.writable:
            args += ["--approval-mode", "yolo"]
        else:
            args += [
                "--approval-mode",
                "default",
                "--admin-policy",
                str(request.inside.home / "read-only.toml"),
            ]
        if request.model:
            args += ["--model", request.model]
        if request.session:
            args += ["--resume", request.session]
        env = {"GEMINI_CLI_NO_RELAUNCH": "true"}
        on_vertex = request.connection.provider == "vertex"
        if request.key:
            env[request.connection.key_variable or "GEMINI_API_KEY"] = request.key[1]
        if request.url:
            env["GOOGLE_VERTEX_BASE_URL" if on_vertex else "GOOGLE_GEMINI_BASE_URL"] = request.url
        if request.login and not on_vertex:
            env |= {"NO_BROWSER": "true"} | {name: os.environ[name] for name in _PROJECT if name in os.environ}
        method = "vertex-ai" if on_vertex else "oauth-personal" if request.login else "gemini-api-key"
        auth = {"security": {"auth": {"selectedType": method}}}
        files = {
            ".gemini/settings.json": json.dumps(_SETTINGS | auth | effort_settings(request) | mcp_settings(request)),
            # This is added to Gemini's own system prompt, which GEMINI_SYSTEM_MD would replace.
            # An at sign that begins a word would import a file.
            ".gemini/GEMINI.md": re.sub(r"(?<!\S)@", r"\\@", request.instructions),
            "read-only.toml": _READ_ONLY_POLICY + mcp_policy(request),
        }
        return Launch(args, _without_file_references(request.prompt), env, files)

    def reader(self, earlier: Usage) -> Reader:
        return _GeminiReader()


def _without_file_references(prompt: str) -> str:
    """Escape each at sign. Gemini would otherwise replace `@path` with that file, and change the prompt's spacing."""
    escaped, count = re.subn(r"(?<!\\)@", r"\\@", prompt)
    note = "\n\nA backslash was put before each at sign above. The packet's files have the exact text.\n"
    return escaped + note if count else prompt


def _without_restarts(deltas: list[str]) -> str:
    """Join a message's pieces. After a broken stream Gemini starts again with no marker, so repeats are dropped."""
    text = "".join(deltas)
    start = end = 0
    for delta in deltas:
        end += len(delta)
        if text[end : end + 1] == text[start : start + 1] and text.startswith(text[start:end], end):
            start = end
    return text[start:]


class _GeminiReader(EventReader):
    def __init__(self) -> None:
        super().__init__()
        self.deltas: list[str] = []
        self.result: Json | None = None
        self.error = ""
        self.looped = False
        self.document = bytearray()

    def feed(self, line: bytes) -> Iterable[Activity]:
        """A wrapper script may turn the stream into `-o json`: one document, over many lines."""
        if not self.document and line.rstrip() != b"{":
            return super().feed(line)
        self.document += line[: MAX_LINE_BYTES - len(self.document)]
        if line.rstrip() == b"}":
            super().feed(b'{"type": "document",' + self.document[1:])
        return ()

    def on_event(self, event: Json) -> Iterator[Activity]:
        match event.get("type"):
            case "init":
                self.session, self.reports_tools = event["session_id"], True
            case "message" if event["role"] == "assistant":
                self.deltas.append(str(event["content"]))
            case "tool_use":
                yield from narration("".join(self.deltas))
                yield tool_call(event["tool_name"], event.get("parameters") or {})
                self.deltas.clear()
            case "tool_result":
                self.deltas.clear()
            case "error":
                self.error = event["message"]
                self.looped = self.looped or "loop" in self.error.lower()
                yield notice(self.error)
            case "document":
                self.deltas, self.session = [str(event["response"])], event["session_id"]
                self.result = {"status": "error" if "error" in event else "success", "error": event.get("error")}
            case "result":
                self.result = event

    def tool_uses_in(self, event: Json) -> Iterator[ToolUse]:
        """Gemini reports neither what it read nor what a search found."""
        if event["type"] == "tool_use":
            self.open_calls[event["tool_id"]] = event["tool_name"], event["parameters"]
        elif event["type"] == "tool_result":
            name, arguments = self.open_calls.pop(event["tool_id"])
            if name == "read_file" and event["status"] == "success":
                part = _PART_READ.match(event.get("output") or "")
                yield FileRead(str(arguments["file_path"]), lines=(int(part[1]), int(part[2])) if part else None)
            elif name == "grep_search" and event["status"] == "success" and not arguments.get("names_only"):
                yield Search(str(arguments.get("dir_path") or "."))

    def finish(self, exit_code: int, stderr: str) -> AgentResult:
        status = _STATUS_BY_EXIT.get(exit_code)
        if self.result is None:
            failure = failures.from_exit(exit_code, stderr, status)
            return AgentResult(failure.but(kind="auth") if exit_code == _NO_KEY_EXIT else failure, session=self.session)
        stats = self.result.get("stats") or {}
        # Thinking tokens are counted only in the total, so the output is worked out from that.
        inputs = stats.get("input_tokens", 0)
        usage = Usage.of(inputs, stats.get("total_tokens", 0) - inputs, cached=stats.get("cached", 0))
        reply: str | Failure = _without_restarts(self.deltas)
        if self.result.get("status") != "success":  # The exit code is often 0 even so.
            reply = failures.classify((self.result.get("error") or {}).get("message") or self.error, status)
        elif self.looped:  # Gemini reports a run that it stopped for looping as a success.
            reply = Failure(kind="crash", message=self.error)
        return AgentResult(reply, usage, self.session)
