"""The clouds that each CLI can use."""

from collections.abc import Callable
from typing import NamedTuple

from orchestrator.config.harness import HarnessConfig, Kind, Provider
from orchestrator.harnesses.clouds import azure, bedrock, vertex
from orchestrator.harnesses.connection import Connection, Variables, is_on


class Cloud(NamedTuple):
    connect: Callable[[str, HarnessConfig, Variables], Connection]
    switch: str = ""
    """The variable with which the CLI's users choose it."""


_CLOUDS: dict[Kind | None, dict[Provider, Cloud]] = {
    "claude": {
        "bedrock": Cloud(bedrock.for_claude, "CLAUDE_CODE_USE_BEDROCK"),
        "vertex": Cloud(vertex.for_claude, "CLAUDE_CODE_USE_VERTEX"),
    },
    "gemini": {"vertex": Cloud(vertex.for_gemini, "GOOGLE_GENAI_USE_VERTEXAI")},
    "codex": {"azure": Cloud(azure.for_codex)},
}


def chosen_cloud(table: HarnessConfig, variables: Variables) -> Cloud | None:
    """A table that names its own endpoint or key is not moved to a cloud by a variable."""
    clouds = _CLOUDS.get(table.kind, {})
    if table.provider or table.base_url or table.key_env:
        return clouds.get(table.provider) if table.provider else None
    return next((cloud for cloud in clouds.values() if is_on(variables, cloud.switch)), None)
