"""The harness for any agent that speaks the Agent Client Protocol."""

import json
import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path

from orchestrator.config.harness import HarnessConfig
from orchestrator.domain.runs import Usage
from orchestrator.harnesses.acp.apis import BY_KEY_VARIABLE, api_of
from orchestrator.harnesses.acp.reader import AcpReader
from orchestrator.harnesses.base import AgentRequest, Harness, Launch, Reader
from orchestrator.harnesses.connection import NO_KEY
from orchestrator.sandbox.backend import StepFolders

_CLIENT = "acp-client.py"
_PLACEHOLDER = re.compile(r"\{(base_url|key|model)\}")
# The protocol cannot tell an agent to ignore these, and a wrapper script hides which agent it is.
_FOLDERS = (".agents", ".claude", ".codex", ".cursor", ".gemini", ".opencode", ".qwen")
_FILES = (
    "AGENTS.md", "AGENTS.override.md", "CLAUDE.md", "CLAUDE.local.md", "CONTEXT.md", "GEMINI.md", "QWEN.md",
    "opencode.json", "opencode.jsonc", ".env", ".mcp.json", ".cursorrules", ".goosehints",
    ".agentignore", ".aiignore", ".geminiignore", ".qwenignore",
)  # fmt: skip


class Acp(Harness):
    final_events = ("end",)
    read_only_tools = (
        "You can read, search and list files. Do not try to edit a file or to run a command: that will be refused."
    )

    def endpoint(self, model: str | None, variable: str) -> str | None:
        return api.origin if (api := BY_KEY_VARIABLE.get(variable)) else None

    def endpoint_variable(self, model: str | None, variable: str) -> str:
        return api.url_variable if (api := BY_KEY_VARIABLE.get(variable)) else ""

    def hidden_config(self, table: HarnessConfig, *, writable: bool) -> Sequence[str]:
        """One that writes runs the repository's code anyway, and loses only the folder that is named after it."""
        own = [name for name in _FOLDERS if Path(table.argv[0]).name.startswith(name[1:])]
        return [*(own if writable else (*_FOLDERS, *_FILES)), *table.repository_config]

    def launch(self, request: AgentRequest) -> Launch:
        table, inside = request.config, request.inside
        names_model = any("{model}" in text for text in (*table.argv, *table.env.values(), *table.files.values()))
        job = {
            "checkout": str(inside.checkout),
            "packet": str(inside.packet),
            "writable": request.writable,
            "instructions": request.instructions,
            "prompt": request.prompt,
            "session": request.session,
            "model": None if names_model else request.model,
            "effort": request.effort,
            "servers": [asdict(server) for server in request.servers],
        }
        # The venv's own Python would need its packages mounted too.
        python = Path(sys.executable).resolve()
        files = {name: _filled(text, request) for name, text in table.files.items()}
        return Launch(
            [_filled(word, request) for word in table.argv[1:]],
            json.dumps(job),
            _model_variables(request),
            files | {_CLIENT: Path(__file__).with_name("client.py").read_text(encoding="utf-8")},
            client=(str(python), "-I", "-S", str(inside.home / _CLIENT)),
        )

    def configured_variables(self, request: AgentRequest) -> Mapping[str, str]:
        return {name: _filled(value, request) for name, value in request.config.env.items()}

    def version_check(self, table: HarnessConfig, model: str | None, inside: StepFolders) -> Launch:
        """The protocol's greeting, which also shows that `argv` starts the agent in that mode."""
        request = AgentRequest("", "", {}, False, inside, table, model, url=table.base_url)
        launch = self.launch(request)
        return replace(launch, stdin="{}", env={**launch.env, **self.configured_variables(request)})

    def reader(self, earlier: Usage) -> Reader:
        return AcpReader(earlier)


def key_of(request: AgentRequest) -> str:
    return request.key[1] if request.key else NO_KEY


def _base_url(request: AgentRequest) -> str:
    """As the libraries of its API expect it."""
    api = api_of(request)
    if not (api and request.url):
        return api.origin + api.path * api.is_path_in_url if api else ""
    return request.api_url(api.path) if api.is_path_in_url else request.url


def _model_variables(request: AgentRequest) -> dict[str, str]:
    env = dict([request.key] if request.key else [])
    if api := api_of(request):
        env |= {api.key_variable: key_of(request), api.url_variable: _base_url(request)}
    return env


def _filled(text: str, request: AgentRequest) -> str:
    values = {"base_url": _base_url(request), "key": key_of(request), "model": request.model or ""}
    return _PLACEHOLDER.sub(lambda found: values[found[1]], text)
