"""The model APIs that an agent may speak, and how programs are usually told where one is."""

from typing import NamedTuple

from orchestrator.harnesses.base import AgentRequest


class Api(NamedTuple):
    provider: str
    origin: str
    path: str
    key_variable: str
    url_variable: str
    is_path_in_url: bool = False
    """Whether the vendor's libraries expect `path` in `url_variable`, rather than adding it."""


ANTHROPIC = Api("anthropic", "https://api.anthropic.com", "/v1", "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL")
_OPENAI = Api("openai", "https://api.openai.com", "/v1", "OPENAI_API_KEY", "OPENAI_BASE_URL", True)
_GOOGLE = Api(
    "google", "https://generativelanguage.googleapis.com", "/v1beta", "GEMINI_API_KEY", "GOOGLE_GEMINI_BASE_URL"
)
_OPENROUTER = Api("openrouter", "https://openrouter.ai", "/api/v1", "OPENROUTER_API_KEY", "OPENROUTER_BASE_URL", True)
BY_PROVIDER = {api.provider: api for api in (ANTHROPIC, _OPENAI, _GOOGLE, _OPENROUTER)}
BY_KEY_VARIABLE = {api.key_variable: api for api in BY_PROVIDER.values()}
_BY_SETTING = {
    "anthropic-messages": ANTHROPIC,
    "openai-completions": _OPENAI,
    "openai-responses": _OPENAI,
    "google-generative-ai": _GOOGLE,
}


def api_of(request: AgentRequest) -> Api | None:
    """What `api` says of a gateway, or else the vendor whose key it has."""
    if request.config.base_url:
        return _BY_SETTING[request.config.api]
    return BY_KEY_VARIABLE.get(request.key[0]) if request.key else None
