"""The harness for any agent that speaks the Agent Client Protocol."""

import json
import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path

from orchestrator.config.harness import HarnessConfig
from orchestrator.domain.runs import Usage
from orchestrator.harnesses.acp.apis import BY_KEY_VARIABLE, BY_SETTING, Api
from orchestrator.harnesses.acp.reader import AcpReader
from orchestrator.harnesses.acp.usage import Meter
from orchestrator.harnesses.base import AgentRequest, Harness, Launch, Reader
from orchestrator.harnesses.connection import NO_KEY
from orchestrator.sandbox.backend import StepFolders

_CLIENT = "acp-client.py"
_EMPTY_FOLDER = "start"
"""Where an agent that only reads starts. In the checkout, `python -m agent` or `npx` would run the change's code."""
_PLACEHOLDER = re.compile(r"\{(base_url|key|model|packet)\}")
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
        "You can read, search and list files. Do not try to edit a file or to run a command: that will be refused. "
        "Agents' own config, such as AGENTS.md and .env, is left out of your checkout. Any change to it is in the diff."
    )

    def vendor(self, model: str | None, variable: str) -> Api | None:
        """Whose key is in this variable."""
        return BY_KEY_VARIABLE.get(variable)

    def api_of(self, request: AgentRequest) -> Api | None:
        if request.config.base_url:
            return BY_SETTING[request.config.api]
        return self.vendor(request.model, request.key[0]) if request.key else None

    def endpoint(self, model: str | None, variable: str) -> str | None:
        return api.origin if (api := self.vendor(model, variable)) else None

    def endpoint_variable(self, model: str | None, variable: str) -> str:
        return api.url_variable if (api := self.vendor(model, variable)) else ""

    def hidden_config(self, table: HarnessConfig, *, writable: bool) -> Sequence[str]:
        """One that writes runs the repository's code anyway, and loses only the folder that is named after it."""
        own = [name for name in _FOLDERS if Path(table.argv[0]).name.startswith(name[1:])]
        return [*(own if writable else (*_FOLDERS, *_FILES)), *table.repository_config]

    def launch(self, request: AgentRequest) -> Launch:
        table, inside, values = request.config, request.inside, self._placeholders(request)
        names_model = any("{model}" in text for text in (*table.argv, *table.env.values(), *table.files.values()))
        job = {
            "checkout": str(inside.checkout),
            "packet": str(inside.packet),
            "writable": request.writable,
            "start_in": None if request.writable else str(inside.home / _EMPTY_FOLDER),
            "auth_method": table.auth_method,
            "instructions": request.instructions,
            "prompt": request.prompt,
            "session": request.session,
            "model": None if names_model else request.model,
            "effort": request.effort,
            "servers": [asdict(server) for server in request.servers],
        }
        env = dict([request.key] if request.key else [])
        if api := self.api_of(request):
            env |= {api.key_variable: values["key"], api.url_variable: values["base_url"]}
        # The venv's own Python would need its packages mounted too.
        python = Path(sys.executable).resolve()
        files = {name: _filled(text, values) for name, text in table.files.items()} | {f"{_EMPTY_FOLDER}/.keep": ""}
        return Launch(
            [_filled(word, values) for word in table.argv[1:]],
            json.dumps(job),
            env,
            files | {_CLIENT: Path(__file__).with_name("client.py").read_text(encoding="utf-8")},
            client=(str(python), "-I", "-S", str(inside.home / _CLIENT)),
        )

    def configured_variables(self, request: AgentRequest) -> Mapping[str, str]:
        return {name: _filled(value, self._placeholders(request)) for name, value in request.config.env.items()}

    def version_check(self, table: HarnessConfig, model: str | None, inside: StepFolders) -> Launch:
        """The protocol's greeting, which also shows that `argv` starts the agent in that mode."""
        request = AgentRequest("", "", {}, False, inside, table, model, url=table.base_url)
        launch = self.launch(request)
        return replace(launch, stdin="{}", env={**launch.env, **self.configured_variables(request)})

    def reader(self, earlier: Usage) -> Reader:
        return AcpReader(Meter(earlier))

    def _placeholders(self, request: AgentRequest) -> dict[str, str]:
        url = request.url or ""
        if api := self.api_of(request):
            request = replace(request, url=url or api.origin)
            url = request.api_url(api.path) if api.is_path_in_url else str(request.url)
        key = request.key[1] if request.key else NO_KEY
        return {"base_url": url, "key": key, "model": request.model or "", "packet": str(request.inside.packet)}


def _filled(text: str, values: Mapping[str, str]) -> str:
    return _PLACEHOLDER.sub(lambda found: values[found[1]], text)
