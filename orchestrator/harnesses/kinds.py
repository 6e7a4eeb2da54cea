"""The table of harnesses, by the `kind` that the config gives."""

import re
from pathlib import Path

from orchestrator.config.harness import OPENCODE, HarnessConfig, Kind
from orchestrator.harnesses.base import Harness
from orchestrator.harnesses.claude import Claude
from orchestrator.harnesses.codex import Codex
from orchestrator.harnesses.command import CommandHarness
from orchestrator.harnesses.gemini import Gemini
from orchestrator.harnesses.pi import Pi

HARNESSES: dict[Kind, Harness] = {
    "claude": Claude(),
    "codex": Codex(),
    "gemini": Gemini(),
    "pi": Pi(),
    "command": CommandHarness(),
}


def harness_of(table: HarnessConfig) -> Harness:
    """An ACP agent is known by the name of its program."""
    if table.kind != "acp":
        return HARNESSES[table.kind or "command"]
    from orchestrator.harnesses.acp.harness import Acp
    from orchestrator.harnesses.acp.opencode import OpenCode

    return OpenCode() if table.argv and re.match(rf"{OPENCODE}\b", Path(table.argv[0]).name) else Acp()
