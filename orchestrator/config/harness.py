"""A [harnesses.NAME] table: how to run one agent CLI."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from orchestrator.config.effort import EffortSetting
from orchestrator.config.hours import checked_hours
from orchestrator.config.values import Count, Dollars, Host, HostPath, Origin, Seconds, Table, Variable, Word, matching

Kind = Literal["claude", "codex", "gemini", "pi", "command", "acp"]
BUILT_IN: tuple[Kind, ...] = ("claude", "codex", "gemini", "pi")
OPENCODE = "opencode"
"""Needs no table either: it stands for an `acp` harness that runs `opencode acp`."""
NEED_NO_TABLE = (*BUILT_IN, OPENCODE)
Provider = Literal["bedrock", "vertex", "azure"]
PROVIDERS: dict[str, tuple[Provider, ...]] = {
    "claude": ("bedrock", "vertex"),
    "codex": ("azure",),
    "gemini": ("vertex",),
}
_NAME = r"(?!\.\.?(/|$))[^/\0]+"
_FileName = Annotated[str, matching(rf"(?!\.git$){_NAME}", "give the name of a file or a folder, with no /")]
_HomePath = Annotated[str, matching(rf"(?!~){_NAME}(/{_NAME})*", 'give a path from HOME, such as ".agent/config.json"')]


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
    files: dict[_HomePath, str] = Field(default_factory=dict)
    """For `acp`: what to write in the agent's private HOME."""
    repository_config: tuple[_FileName, ...] = ()
    """For `acp`: more names that the agent would obey as its config, if a checkout had them."""
    auth_method: Word | None = None
    """For `acp`: the way of signing in to ask for, if the agent will not use its key unasked."""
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
