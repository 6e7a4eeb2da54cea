"""How hard a model is asked to think: the levels that each CLI knows, and which setting wins."""

from typing import Literal, NamedTuple, get_args

from orchestrator.domain.runs import Role

Level = Literal["off", "none", "minimal", "low", "medium", "high", "xhigh", "max", "ultra"]
EffortSetting = Literal["default", Level]
"""`default` leaves it to the CLI."""

_ASCENDING: tuple[Level, ...] = get_args(Level)
LEVELS: dict[str, tuple[Level, ...]] = {
    "claude": ("low", "medium", "high", "xhigh", "max"),
    "codex": ("none", "minimal", "low", "medium", "high", "xhigh", "max", "ultra"),
    "gemini": ("low", "medium", "high"),
    "pi": ("off", "minimal", "low", "medium", "high", "xhigh", "max"),
}
_JUDGES = ("reviewer", "verifier")


class Effort(NamedTuple):
    level: Level
    is_configured: bool
    """If not, it is our default, which must not be sent to a model that may refuse it."""


def levels_of(kind: str | None) -> tuple[Level, ...]:
    return LEVELS.get(kind or "", _ASCENDING)


def effort_for(
    role: Role, of_role: EffortSetting | None, of_harness: EffortSetting | None, kind: str | None
) -> Effort | None:
    """A role's level may reach a CLI that lacks it, such as a fallback. That one gets its nearest."""
    setting = of_role or of_harness
    if setting is None:
        return Effort("high", is_configured=False) if role in _JUDGES else None
    if setting == "default":
        return None
    wanted = _ASCENDING.index(setting)
    return Effort(min(levels_of(kind), key=lambda level: abs(_ASCENDING.index(level) - wanted)), is_configured=True)
