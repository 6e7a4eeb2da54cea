"""The providers built into pi whose addresses we know. Any other needs `base_url`, or `key_env` and `hosts`."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Provider:
    origin: str
    path: str
    variable: str | None = None
    login_origins: tuple[str, ...] = ()
    """The other origins that a subscription needs. If this is empty, a saved login to the provider is not used."""
    url_variable: str = ""
    """pi ignores this, but where it is set the key is a gateway's, and must not go to `origin`."""


_OPENAI_LOGIN = ("https://auth.openai.com",)
_GOOGLE = "https://generativelanguage.googleapis.com"
_COPILOT_LOGIN = ("https://api.github.com", *(f"https://api.{p}.githubcopilot.com" for p in ("business", "enterprise")))
PROVIDERS = {
    # Anthropic's terms keep a Claude plan for its own programs.
    "anthropic": Provider("https://api.anthropic.com", "", "ANTHROPIC_API_KEY", (), "ANTHROPIC_BASE_URL"),
    "openai": Provider("https://api.openai.com", "/v1", "OPENAI_API_KEY", _OPENAI_LOGIN, "OPENAI_BASE_URL"),
    "google": Provider(_GOOGLE, "/v1beta", "GEMINI_API_KEY", (), "GOOGLE_GEMINI_BASE_URL"),
    "openrouter": Provider("https://openrouter.ai", "/api/v1", "OPENROUTER_API_KEY"),
    "openai-codex": Provider("https://chatgpt.com", "/backend-api", None, _OPENAI_LOGIN),
    "github-copilot": Provider("https://api.individual.githubcopilot.com", "", None, _COPILOT_LOGIN),
    "google-ai-ultra": Provider(_GOOGLE, "/v1beta", None, ("https://oauth2.googleapis.com",)),
}
# pi's list has most of OpenRouter's models under /api/v1, and those that speak Anthropic's protocol under /api. Its
# models.json can give a provider only one address, and only pi knows which model a name stands for.
PATH_BY_MODEL = """\
export default function (pi) {
  pi.on("before_agent_start", (_, { model }) => {
    if (model.api === "anthropic-messages") model.baseUrl = model.baseUrl.replace(/\\/v1$/, "");
  });
}
"""
