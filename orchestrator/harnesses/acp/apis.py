"""The model APIs that an agent may speak, and how programs are usually told where one is."""

from typing import NamedTuple


class Api(NamedTuple):
    provider: str
    origin: str
    path: str
    key_variable: str
    url_variable: str
    is_path_in_url: bool = False
    """Whether the vendor's libraries expect `path` in `url_variable`, rather than adding it."""


_ANTHROPIC = Api("anthropic", "https://api.anthropic.com", "/v1", "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL")
_OPENAI = Api("openai", "https://api.openai.com", "/v1", "OPENAI_API_KEY", "OPENAI_BASE_URL", True)
_GOOGLE = Api(
    "google", "https://generativelanguage.googleapis.com", "/v1beta", "GEMINI_API_KEY", "GOOGLE_GEMINI_BASE_URL"
)
_OPENROUTER = Api("openrouter", "https://openrouter.ai", "/api/v1", "OPENROUTER_API_KEY", "OPENROUTER_BASE_URL", True)
BY_PROVIDER = {api.provider: api for api in (_ANTHROPIC, _OPENAI, _GOOGLE, _OPENROUTER)}
BY_KEY_VARIABLE = {api.key_variable: api for api in BY_PROVIDER.values()}
BY_SETTING = {
    "anthropic-messages": _ANTHROPIC,
    "openai-completions": _OPENAI,
    "openai-responses": _OPENAI,
    "google-generative-ai": _GOOGLE,
}
