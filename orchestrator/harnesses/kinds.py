"""The table of harnesses, by the `kind` that the config gives."""

from orchestrator.config.harness import Kind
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
