"""A [harnesses.NAME] table: how to run one agent CLI."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from orchestrator.config.effort import EffortSetting
from orchestrator.config.hours import checked_hours
from orchestrator.config.values import Count, Dollars, Host, HostPath, Origin, Seconds, Table, Variable, Word

Kind = Literal["claude", "codex", "gemini", "pi", "command"]
BUILT_IN: tuple[Kind, ...] = ("claude", "codex", "gemini", "pi")
Provider = Literal["bedrock", "vertex", "azure"]
PROVIDERS: dict[str, tuple[Provider, ...]] = {
    "claude": ("bedrock", "vertex"),
    "codex": ("azure",),
    "gemini": ("vertex",),
}


class Prices(Table):
    """Dollars per million tokens, and per run."""

    input: Dollars | None = None
    cached: Dollars | None = None
    output: Dollars | None = None
    run: Dollars | None = None


class HarnessConfig(Table):
    kind: Kind | None = None
    binary: str | None = None
    argv: tuple[str, ...] = ()
    model: str | None = None
    effort: EffortSetting | None = None
    args: tuple[Word, ...] = ()
    env: dict[Variable, Word] = Field(default_factory=dict)
    skills: tuple[HostPath, ...] = ()
    provider: Provider | None = None
    base_url: Origin | None = None
    key_env: Variable | None = None
    hosts: tuple[Host, ...] = ()
    """Extra hosts that this harness's agents may reach in any role, besides the model's endpoint."""
    api: Literal["anthropic-messages", "openai-completions", "openai-responses", "google-generative-ai"] = (
        "anthropic-messages"
    )
    prices: Prices = Prices()
    parallel: Count | None = None
    fallback: str | None = None
    hours: tuple[Annotated[str, AfterValidator(checked_hours)], ...] = ()
    max_runs: Count | None = None
    window: Seconds = 5 * 3600
    reserve: Annotated[float, Field(ge=0, lt=1)] = 0.0
