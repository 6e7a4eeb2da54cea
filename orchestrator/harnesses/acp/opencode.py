"""OpenCode: an ACP agent whose own settings we know, so that it needs none from the user."""

import json
import secrets
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from orchestrator.config.harness import HarnessConfig
from orchestrator.domain.runs import Usage
from orchestrator.harnesses.acp.apis import BY_KEY_VARIABLE, BY_PROVIDER, Api
from orchestrator.harnesses.acp.harness import Acp
from orchestrator.harnesses.acp.reader import AcpReader
from orchestrator.harnesses.acp.usage import Meter
from orchestrator.harnesses.base import AgentRequest, Json, Launch, Reader, read_cli_file

_FOLDER = ".config/opencode"
_OUR_SETTINGS = "agent-flow.json"
"""OpenCode lays these over the opencode.json that `files` may hold."""
_ENV = {
    "OPENCODE_DISABLE_PROJECT_CONFIG": "1",
    "OPENCODE_DISABLE_EXTERNAL_SKILLS": "1",
    "OPENCODE_DISABLE_CLAUDE_CODE": "1",
    "OPENCODE_DISABLE_MODELS_FETCH": "1",
    "OPENCODE_DISABLE_LSP_DOWNLOAD": "1",
    "OPENCODE_DISABLE_DEFAULT_PLUGINS": "1",
}
_SETTINGS = {
    "autoupdate": False,
    "share": "disabled",
    "snapshot": False,
    "lsp": False,
    "formatter": False,
    "agent": {"title": {"disable": True}},  # A title is a request of its own, whose cost is not reported.
    "experimental": {"continue_loop_on_deny": True},
}
_UNASKED = dict.fromkeys(("external_directory", "read", "doom_loop"), "allow")
_READ_ONLY = dict.fromkeys(("edit", "bash", "task", "skill", "webfetch", "websearch"), "deny")
# Unless these say that its library for plugins is installed, OpenCode waits for npm at each start. Ours needs none.
_INSTALLED = {
    f"{_FOLDER}/node_modules/.keep": "",
    f"{_FOLDER}/package-lock.json": json.dumps({"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}}),
}


class OpenCode(Acp):
    key_variables = tuple(BY_KEY_VARIABLE)
    login_advice = "For a provider other than Anthropic, OpenAI, Google or OpenRouter, set base_url and key_env."
    reports_cost = True

    def keys_for(self, model: str | None) -> Sequence[str]:
        provider, slash, _ = (model or "").partition("/")
        if not slash:
            return self.key_variables
        return [BY_PROVIDER[provider].key_variable] if provider in BY_PROVIDER else []

    def vendor(self, model: str | None, variable: str) -> Api | None:
        """A key under a name of the user's own is taken to be for the model's provider."""
        return super().vendor(model, variable) or BY_PROVIDER.get((model or "").partition("/")[0])

    def needs_key(self, table: HarnessConfig) -> bool:
        """With `hosts` it may reach a model by settings of the user's own."""
        return not table.hosts

    def stored_key(self, model: str | None) -> tuple[str, str] | None:
        saved = read_cli_file("XDG_DATA_HOME", ".local/share", "opencode/auth.json")[1]
        for variable in self.keys_for(model):
            match saved.get(BY_KEY_VARIABLE[variable].provider):
                case {"type": "api", "key": str(key)} if key:
                    return variable, key
        return None

    def launch(self, request: AgentRequest) -> Launch:
        provider, model = _provider(request, self.api_of(request))
        launch = super().launch(replace(request, instructions="", model=model))
        settings = {
            **_SETTINGS,
            **provider,
            "instructions": [str(request.inside.home / "instructions.md")],
            "permission": _UNASKED if request.writable else _UNASKED | _READ_ONLY,
        }
        files = {
            **_INSTALLED,
            "instructions.md": request.instructions,
            _OUR_SETTINGS: json.dumps(settings),
            f"{_FOLDER}/plugins/agent-flow.js": Path(__file__).with_name("opencode_plugin.js").read_text("utf-8"),
        }
        # It is a client of its own HTTP server, which other programs could reach where loopback is shared.
        env = {**launch.env, **_ENV, "OPENCODE_SERVER_PASSWORD": secrets.token_hex(16)}
        env["OPENCODE_CONFIG"] = str(request.inside.home / _OUR_SETTINGS)
        return replace(launch, env=env, home_files={**files, **launch.home_files})

    def reader(self, earlier: Usage) -> Reader:
        """Its running total may be lower than ours only because it leaves out what subagents cost."""
        return AcpReader(Meter(earlier, may_start_over=False))


def _provider(request: AgentRequest, api: Api | None) -> tuple[Json, str | None]:
    """The settings that lead OpenCode to the model, and its name for that model."""
    if not api:
        return {}, request.model
    name = api.provider
    entry: Json = {"options": {"apiKey": f"{{env:{api.key_variable}}}"}}
    if request.url:
        entry["options"]["baseURL"] = request.api_url(api.path)
    model = request.model and request.model.removeprefix(f"{name}/")
    if request.config.base_url and request.config.api == "openai-completions":
        name, model = "gateway", request.model or "default"
        entry["npm"] = "@ai-sdk/openai-compatible"
    if model:
        # A model that it knows keeps its prices and limits. Any other would be refused without this entry.
        images = {"modalities": {"input": ["text", "image"], "output": ["text"]}}
        entry["models"] = {model: images if request.has_images else {}}
    return {"provider": {name: entry}, "enabled_providers": [name]}, model and f"{name}/{model}"
