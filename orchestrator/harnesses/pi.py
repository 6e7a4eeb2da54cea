"""Pi."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path

from orchestrator.domain.runs import Activity, Failure, Usage
from orchestrator.harnesses import failures
from orchestrator.harnesses.base import (
    EventReader,
    Harness,
    Json,
    Launch,
    Outcome,
    Reader,
    Request,
    narration,
    notice,
    tool_call,
)
from orchestrator.sandbox.toolchain import which

_COMMON = (
    "-p", "--mode", "json", "--no-approve", "--no-extensions", "--no-mcp", "--no-skills",
    "--no-prompt-templates", "--no-themes", "--no-context-files",
)  # fmt: skip
_READING = "read,grep,find,ls,submit"
_SETTINGS = {"cacheWarming": "off", "retry": {"maxRetries": 2, "baseDelayMs": 1000}}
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
_KEY_BY_PROVIDER = {
    "anthropic": "ANTHROPIC_API_KEY",
    "openai": "OPENAI_API_KEY",
    "google": "GEMINI_API_KEY",
    "openrouter": "OPENROUTER_API_KEY",
}
_PATH_BY_API = {"anthropic-messages": "", "google-generative-ai": "/v1beta"}
_GATEWAY_KEY = "PI_GATEWAY_KEY"


class Pi(Harness):
    key_variables = tuple(_KEY_BY_PROVIDER.values())
    reports_cost = True
    final_events = ("agent_settled",)

    def keys_for(self, model: str | None) -> tuple[str, ...]:
        provider = (model or "").partition("/")[0]
        return (_KEY_BY_PROVIDER[provider],) if provider in _KEY_BY_PROVIDER else self.key_variables

    def launch(self, request: Request) -> Launch:
        home = request.inside.home
        tools = f"{_READING},write,edit,bash" if request.writable else _READING
        # A repository's .pi/settings.json could move the sessions elsewhere, even untrusted.
        args = [
            *_COMMON,
            "--tools",
            tools,
            "-e",
            str(home / "submit.js"),
            "--session-dir",
            str(home / "sessions"),
        ]
        env = {"PI_OFFLINE": "1"}
        files = {
            "submit.js": _SUBMIT.replace("SCHEMA", json.dumps(request.schema)),
            ".pi/agent/settings.json": json.dumps(_SETTINGS),
        }
        model = request.model
        if request.config.base_url:
            provider, model = _gateway(request)
            files[".pi/agent/models.json"] = json.dumps({"providers": provider})
        if request.key:
            env[_GATEWAY_KEY if request.config.base_url else request.key[0]] = request.key[1]
        if model:
            args += ["--model", model]
        if request.session:
            args += ["--session", request.session]
        return Launch(args, request.prompt, env, files)

    def reader(self, earlier: Usage) -> Reader:
        return _Reader()

    def helpers(self) -> Mapping[str, Path | None]:
        return {"ripgrep": which("rg"), "fd": which("fd") or which("fdfind")}


def _gateway(request: Request) -> tuple[Json, str]:
    """The provider's entry for models.json, and the model's name under it."""
    config, model = request.config, request.model or "default"
    provider = {
        "baseUrl": f"{config.base_url}{_PATH_BY_API.get(config.api, '/v1')}",
        "api": config.api,
        "apiKey": f"${_GATEWAY_KEY}",
        "models": [{"id": model}],
    }
    return {"gateway": provider}, f"gateway/{model}"


class _Reader(EventReader):
    def __init__(self) -> None:
        super().__init__()
        self.last: Json | None = None
        self.settled = False
        self.so_far = Usage()

    def on_event(self, event: Json) -> Iterator[Activity]:
        match event.get("type"):
            case "session":
                self.session = event["id"]
            case "message_end" if event["message"]["role"] == "assistant":
                self.last = message = event["message"]
                self.text = "".join(block["text"] for block in message["content"] if block["type"] == "text")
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

    def finish(self, exit_code: int, stderr: str) -> Outcome:
        reply: str | Failure = self.text
        if self.last is None or not self.settled:
            reply = failures.from_exit(exit_code, stderr)
            if "SyntaxError" in stderr:
                reply = reply.but(message=f"pi needs Node 22 or later; {reply.message}")
        elif self.last.get("stopReason") in ("error", "aborted"):  # With exit code 0.
            reply = failures.classify(self.last.get("errorMessage") or "The request was aborted.")
        return Outcome(reply, self.so_far, self.session)


def _usage(reported: Json) -> Usage:
    inputs = sum(reported.get(key, 0) for key in ("input", "cacheRead", "cacheWrite"))
    cost = reported["cost"]["total"]
    # For a model whose prices it does not know, pi reports 0.
    return Usage.of(inputs, reported["output"], None if inputs and not cost else cost, reported.get("cacheRead", 0))
