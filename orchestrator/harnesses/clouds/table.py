"""The clouds that each CLI can use."""

from collections.abc import Callable
from typing import NamedTuple

from orchestrator.config.harness import HarnessConfig, Kind, Provider
from orchestrator.domain.errors import SetupError
from orchestrator.harnesses.clouds import azure, bedrock, vertex
from orchestrator.harnesses.connection import Connection, Variables, is_on


class Cloud(NamedTuple):
    connect: Callable[[str, HarnessConfig, Variables], Connection]
    switch: str = ""
    """The variable with which the CLI's users choose it."""
    is_on: Callable[[Variables, str], bool] = is_on


def _is_exactly_true(variables: Variables, name: str) -> bool:
    """Gemini takes no other spelling, though Google's libraries do, and so users set others for those."""
    return variables.get(name) == "true"


_CLOUDS: dict[Kind | None, dict[Provider, Cloud]] = {
    "claude": {
        "bedrock": Cloud(bedrock.for_claude, "CLAUDE_CODE_USE_BEDROCK"),
        "vertex": Cloud(vertex.for_claude, "CLAUDE_CODE_USE_VERTEX"),
    },
    "gemini": {"vertex": Cloud(vertex.for_gemini, "GOOGLE_GENAI_USE_VERTEXAI", _is_exactly_true)},
    "codex": {"azure": Cloud(azure.for_codex)},
}


def connect_to_cloud(name: str, table: HarnessConfig, variables: Variables) -> Connection | None:
    """None if it is on no cloud. A table that names its own endpoint or key is not moved to one by a variable."""
    clouds = _CLOUDS.get(table.kind, {})
    if table.provider in clouds:
        return clouds[table.provider].connect(name, table, variables)
    cloud = next((cloud for cloud in clouds.values() if cloud.is_on(variables, cloud.switch)), None)
    if cloud is None or table.base_url or table.key_env:
        return None
    try:
        return cloud.connect(name, table, variables)
    except SetupError as error:
        why = f"{cloud.switch} chose this cloud. To stay off it, set key_env under [harnesses.{name}]."
        raise SetupError(error.code, f"{error.message} {why}") from None
