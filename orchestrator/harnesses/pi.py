"""Pi."""

import json
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from pathlib import Path

from orchestrator.config.effort import LEVELS, Effort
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
    text_of,
    tool_call,
)
from orchestrator.harnesses.connection import Subscription
from orchestrator.harnesses.mcp import mcp_servers_json
from orchestrator.harnesses.pi_providers import PATH_BY_MODEL, PROVIDERS
from orchestrator.review.reading import FileRead, Search, ToolUse
from orchestrator.sandbox.runner.login_lease import Login
from orchestrator.sandbox.toolchain import which

_COMMON = (
    "-p", "--mode", "json", "--no-approve", "--no-extensions", "--no-skills",
    "--no-prompt-templates", "--no-themes", "--no-context-files",
)  # fmt: skip
_READ_ONLY_TOOLS = "read,grep,find,ls,submit"
# By default pi gives up on a failing provider after 14 s. These waits add up to two minutes.
_SETTINGS = {"cacheWarming": "off", "retry": {"maxRetries": 7, "baseDelayMs": 1000}}
# Pi has no schema flag, but it validates a tool's arguments and sends faults back to the model.
_SUBMIT = """\
export default function (pi) {
  pi.registerTool({
    name: "submit",
    label: "Submit",
    description: "Hand in your final reply. This ends your turn.",
    parameters: SCHEMA,
    execute: async (_, details) => ({ content: [{ type: "text", text: "Received." }], details, terminate: true }),
  });
}
"""
_PATH_BY_API = {"anthropic-messages": "", "google-generative-ai": "/v1beta"}
_AUTH_FILE = ("PI_CODING_AGENT_DIR", ".pi/agent", "auth.json")
_GATEWAY_KEY = "PI_GATEWAY_KEY"


class Pi(Harness):
    key_variables = tuple(provider.variable for provider in PROVIDERS.values() if provider.variable)
    login_advice = "For a subscription, start `pi` and use /login."
    reports_cost = True
    final_events = ("agent_settled",)

    def keys_for(self, model: str | None) -> tuple[str, ...]:
        provider = PROVIDERS.get(_provider_in(model))
        return tuple(filter(None, [provider.variable])) if provider else self.key_variables

    def endpoint(self, model: str | None, variable: str) -> str | None:
        name = _provider_of(model, variable)
        return PROVIDERS[name].origin if name else None

    def endpoint_variable(self, model: str | None, variable: str) -> str:
        name = _provider_of(model, variable)
        return PROVIDERS[name].url_variable if name else ""

    def stored_key(self, model: str | None) -> tuple[str, str] | None:
        """A literal API key that pi has saved.

        One that starts with `!` or `$` is a command or a variable, and is skipped.
        """
        for name, entry in _saved_entries(model):
            variable, key = PROVIDERS[name].variable, entry.get("key")
            if variable and isinstance(key, str) and key and key[0] not in "!$":
                return variable, key
        return None

    def subscription(self, config: HarnessConfig, model: str | None) -> Subscription | None:
        if config.base_url and _provider_in(model) not in PROVIDERS:
            return None
        for name, entry in _saved_entries(model):
            if entry.get("type") == "oauth" and PROVIDERS[name].login_origins:
                tokens, stamps = [f"{name}/access", f"{name}/refresh"], [f"{name}/expires"]
                login = Login(
                    read_cli_file(*_AUTH_FILE)[0], ".pi/agent/auth.json", [name], tokens, stamps, [f"{name}/accountId"]
                )
                return Subscription(login, (PROVIDERS[name].origin, *PROVIDERS[name].login_origins))
        return None

    def launch(self, request: AgentRequest) -> Launch:
        home = request.inside.home
        tools = f"{_READ_ONLY_TOOLS},write,edit,bash" if request.writable else _READ_ONLY_TOOLS
        tools += ",mcp__*" if request.servers else ""
        more_args, prompts = _prompts_in_files(request.config.args, home)
        # A repository's .pi/settings.json could move the sessions elsewhere, even untrusted.
        args = [
            *more_args,
            *_COMMON,
            *(("-e", "builtin:mcp") if request.servers else ("--no-mcp",)),
            "--tools",
            tools,
            "-e",
            str(home / "submit.js"),
            "--session-dir",
            str(home / "sessions"),
            "--append-system-prompt",
            str(home / "instructions.md"),
        ]
        env = {"PI_OFFLINE": "1"}
        files = {
            **prompts,
            "instructions.md": request.instructions,
            "submit.js": _SUBMIT.replace("SCHEMA", json.dumps(request.schema)),
            ".pi/agent/settings.json": json.dumps(_SETTINGS),
            ".pi/agent/mcp.json": json.dumps(mcp_servers_json(request.servers, exposure="direct")),
        }
        model = request.model
        if request.config.base_url and not request.login:
            providers, model = _gateway(request)
            env[_GATEWAY_KEY] = request.key[1] if request.key else ""
        else:
            name = (
                request.login.lent[0] if request.login else _provider_of(model, request.key[0] if request.key else "")
            )
            # A built-in provider keeps its models and prices at another address.
            providers = {name: {"baseUrl": request.api_url(PROVIDERS[name].path)}} if name and request.url else {}
            if providers and name == "openrouter":
                files["path-by-model.js"] = PATH_BY_MODEL
                args += ["-e", str(home / "path-by-model.js")]
            if request.key:
                env[(name and PROVIDERS[name].variable) or request.key[0]] = request.key[1]
        files[".pi/agent/models.json"] = json.dumps({"providers": providers})
        if model:
            args += ["--model", model]
        if request.effort and (request.effort.is_configured or not _names_a_level(model)):
            args += ["--thinking", request.effort.level]
        if request.session:
            args += ["--session", request.session]
        return Launch(args, request.prompt, env, files)

    def reader(self, earlier: Usage) -> Reader:
        return _PiReader()

    def helpers(self) -> Mapping[str, Path | None]:
        return {"ripgrep": which("rg"), "fd": which("fd") or which("fdfind")}


def _provider_in(model: str | None) -> str:
    return model.partition("/")[0] if model and "/" in model else ""


def _prompts_in_files(args: Sequence[str], home: Path) -> tuple[list[str], dict[str, str]]:
    """Given text to append, pi first looks for a file of that name in the checkout, which a change could add."""
    words, files = list(args), {}
    for index, (option, text) in enumerate(pairwise(args), start=1):
        if option == "--append-system-prompt":
            files[f"appended-{index}.md"], words[index] = text, str(home / f"appended-{index}.md")
    return words, files


def _names_a_level(model: str | None) -> bool:
    """As in `sonnet:low`."""
    return (model or "").rpartition(":")[2] in LEVELS["pi"]


def _saved_entries(model: str | None) -> list[tuple[str, Json]]:
    wanted = _provider_in(model)
    entries = read_cli_file(*_AUTH_FILE)[1].items()
    return [(name, e) for name, e in entries if name in PROVIDERS and wanted in ("", name) and isinstance(e, dict)]


def _provider_of(model: str | None, variable: str) -> str | None:
    """The built-in provider that a key is for."""
    by_variable = (name for name, provider in PROVIDERS.items() if provider.variable == variable)
    return _provider_in(model) if _provider_in(model) in PROVIDERS else next(by_variable, None)


def _gateway(request: AgentRequest) -> tuple[Json, str]:
    """The provider's entry for models.json, and the model's name under it."""
    config, model = request.config, request.model or "default"
    # Pi drops images for a model that it does not know. Some do refuse them, so only a task that has one says so.
    inputs = ["text", *["image"] * request.has_images]
    provider = {
        "baseUrl": f"{request.url}{_PATH_BY_API.get(config.api, '/v1')}",
        "api": config.api,
        "apiKey": f"${_GATEWAY_KEY}",
        "models": [{"id": model, "input": inputs, **_reasoning(request.effort)}],
    }
    return {"gateway": provider}, f"gateway/{model}"


def _reasoning(effort: Effort | None) -> Json:
    """Pi cannot know whether a gateway's model thinks. A configured effort says that it does."""
    if effort and effort.is_configured:
        return {"reasoning": True, "thinkingLevelMap": {"xhigh": "xhigh", "max": "max"}}
    return {}


class _PiReader(EventReader):
    def __init__(self) -> None:
        super().__init__()
        self.last: Json | None = None
        self.settled = False
        self.so_far = Usage()

    def on_event(self, event: Json) -> Iterator[Activity]:
        match event.get("type"):
            case "session":
                self.session, self.reports_tools = event["id"], True
            case "message_end" if event["message"]["role"] == "assistant":
                self.last = message = event["message"]
                self.text = text_of(message["content"])
                total = self.so_far + _usage(message["usage"])
                self.so_far = total.but(unpriced_runs=min(total.unpriced_runs, 1))
                yield from narration(self.text)
            case "tool_execution_start":
                self.text = ""
                if event["toolName"] != "submit":
                    yield tool_call(event["toolName"], event["args"])
            case "tool_execution_end" if event["toolName"] == "submit" and not event["isError"]:
                self.text = json.dumps(event["result"]["details"])
            case "auto_retry_start":
                yield notice(f"retrying after a provider error: {event['errorMessage']}")
            case "agent_settled":
                self.settled = True

    def tool_uses_in(self, event: Json) -> Iterator[ToolUse]:
        if event["type"] == "tool_execution_start":
            self.open_calls[event["toolCallId"]] = event["toolName"], event["args"]
        elif event["type"] == "tool_execution_end":
            name, arguments = self.open_calls.pop(event["toolCallId"])
            if name == "read" and not event["isError"]:
                yield FileRead(str(arguments["path"]), text_of(event["result"]["content"]))
            elif name == "grep" and not event["isError"]:
                yield Search(str(arguments.get("path") or "."), text_of(event["result"]["content"]))

    def finish(self, exit_code: int, stderr: str) -> AgentResult:
        reply: str | Failure = self.text
        if self.last is None or not self.settled:
            reply = failures.from_exit(exit_code, stderr)
            if "SyntaxError" in stderr:
                reply = reply.but(message=f"pi needs Node 22 or later; {reply.message}")
        elif self.last.get("stopReason") in ("error", "aborted"):  # Pi exits 0 even so.
            reply = failures.classify(self.last.get("errorMessage") or "The request was aborted.")
        return AgentResult(reply, self.so_far, self.session)


def _usage(reported: Json) -> Usage:
    inputs = sum(reported.get(key, 0) for key in ("input", "cacheRead", "cacheWrite"))
    cost = reported["cost"]["total"]
    # For a model whose prices it does not know, pi reports 0.
    return Usage.of(inputs, reported["output"], None if inputs and not cost else cost, reported.get("cacheRead", 0))
