"""Finds the harnesses on this machine."""

import os
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from orchestrator.config.harness import NEED_NO_TABLE, HarnessConfig
from orchestrator.config.settings import AgentConfig, Config
from orchestrator.domain.errors import SetupError
from orchestrator.harnesses.base import Harness, Launch
from orchestrator.harnesses.connection import Connection
from orchestrator.harnesses.credentials import connect
from orchestrator.harnesses.kinds import harness_of
from orchestrator.sandbox.toolchain import shebang, which

_SCRIPTS = (".py", ".js", ".mjs", ".cjs", ".ts", ".sh", ".bash", ".rb", ".pl", ".php", ".jar")


class Root(Protocol):
    """What a relative path in the config starts from: a folder, or a base branch's settings."""

    def __truediv__(self, path: str | Path, /) -> Path: ...


@dataclass(frozen=True)
class InstalledHarness:
    """A harness that can be launched."""

    name: str
    harness: Harness
    config: HarnessConfig
    model: str | None
    program: tuple[Path, ...]
    """The executable, preceded by its interpreter if we choose one for it."""

    @property
    def files(self) -> list[Path]:
        """The files that the sandbox must mount: the program, and any script that its arguments name."""
        return [*self.program, *named_files(self.config.argv[1:])]

    def files_for(self, launch: Launch) -> list[Path]:
        return [*self.files, *map(Path, launch.client[:1])]

    def command(self, launch: Launch) -> list[str]:
        return [*launch.client, *map(str, self.program), *launch.args]

    @property
    def has_known_cost(self) -> bool:
        prices = self.config.prices
        by_token = prices.input is not None and prices.output is not None and self.config.kind != "command"
        reported = self.harness.reports_cost and not (self.config.kind in ("pi", "acp") and self.config.base_url)
        return reported or by_token or prices.run is not None

    def connection(self) -> Connection:
        return connect(self.name, self.config, self.model)


def locate(config: Config, agent: AgentConfig, root: Root) -> InstalledHarness:
    """Find an agent's harness. A relative path is resolved in `root`, never in a task's checkout."""
    assert agent.harness is not None, "see with_detected_agents"
    table = config.harness(agent.harness)
    if table.kind is None:
        raise SetupError("no_harness", f"The config no longer has a harness {agent.harness}.")
    word = table.argv[0] if table.argv else table.binary or table.kind
    if not (program := find_program(word, root)):
        problem = "is not an executable file" if "/" in word else "is not on PATH"
        key = "argv" if config.harnesses.get(agent.harness, HarnessConfig()).argv else "binary"
        advice = f"Install it, or set {key} under [harnesses.{agent.harness}]."
        raise SetupError("no_harness", f"The harness {agent.harness} cannot run: {word} {problem}. {advice}")
    if table.kind in ("command", "acp"):
        table = table.but(argv=with_scripts((*table.argv, *table.args), root), args=())
    return InstalledHarness(agent.harness, harness_of(table), table, agent.model or table.model, program)


def find_program(word: str, root: Root) -> tuple[Path, ...]:
    """The executable, preceded by its interpreter if we choose one for it. Empty if there is none."""
    path = Path(os.path.normpath(root / Path(word).expanduser())) if "/" in word else which(word)
    if path is None or not (path.is_file() and os.access(path, os.X_OK)):
        return ()
    # npm and nvm put a script's own Node beside it, and that may not be the one on PATH.
    node = path.with_name("node")
    return (node, path.resolve()) if shebang(path)[1:] == ["node"] and node.is_file() else (path,)


def with_scripts(arguments: Sequence[str], root: Root) -> tuple[str, ...]:
    """Make each script's path absolute. Left relative, it would name the task's own copy, which an agent can edit."""
    return tuple(str(_script(root, argument) or argument) for argument in arguments)


def named_files(arguments: Sequence[str]) -> list[Path]:
    named = (Path(word) for word in arguments if word.startswith("/") and len(word) < 256)
    return [path for path in named if path.is_file()]


def _script(root: Root, argument: str) -> Path | None:
    if not re.fullmatch(r"(?!-)[\w./ -]{1,200}", argument) or not (path := root / argument).is_file():
        return None
    return path if Path(argument).suffix in _SCRIPTS or shebang(path) else None


def detect(config: Config, root: Root) -> dict[str, bool]:
    """The harnesses that are here, configured ones first, and whether each has a credential."""
    found = {}
    for name in dict.fromkeys((*config.harnesses, *NEED_NO_TABLE)):
        try:
            installed = locate(config, AgentConfig(harness=name), root)
            found[name] = False
            installed.connection()
            found[name] = True
        except SetupError:
            continue
    return found


def with_detected_agents(config: Config, root: Root, in_fleet: Collection[str] = ()) -> Config:
    """Fill in each role that names no harness. The reviewer's differs from the implementer's if it can."""
    if config.implementer.harness and config.reviewer.harness:
        return config.with_agents(config.implementer.harness, config.reviewer.harness)
    fallbacks = {table.fallback for table in config.harnesses.values()}
    found = {name: True for name in (*config.harnesses, *NEED_NO_TABLE) if name in in_fleet} or detect(config, root)
    found = {name: has_key for name, has_key in found.items() if name not in fallbacks} or found
    reviewing = [name for entry in (config.reviewer, *config.reviewers) if (name := entry.harness)]
    named = [name for name in (config.implementer.harness, *reviewing) if name]
    usable = [name for name, has_key in found.items() if has_key] or list(found) or named or list(config.harnesses)
    if not usable:
        raise SetupError(
            "no_harness",
            f"No coding agent was found on PATH. Install one of {', '.join(NEED_NO_TABLE)}, or name its binary "
            "in agent-flow.toml. `agent-flow demo` needs none.",
        )
    implementer = config.implementer.harness or next((n for n in usable if n not in reviewing), usable[0])
    return config.with_agents(implementer, next((n for n in usable if n != implementer), implementer))
