"""Finds the flags that we launch a CLI with and that its installed version lacks, without calling a model.

A CLI's help leaves out some flags that it has. So it is started with its real arguments and one that no CLI has. It
must then stop at once and name what it does not know: that one, or first some of ours.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from orchestrator.config.effort import effort_for
from orchestrator.config.settings import Config
from orchestrator.harnesses.base import AgentRequest, Launch
from orchestrator.harnesses.installed import InstalledHarness
from orchestrator.harnesses.mcp import McpServer
from orchestrator.sandbox.backend import StepFolders

_NO_SUCH_FLAG = "--agent-flow-probe"
_COMPLAINT = re.compile(r"(?im)^.*\b(?:(?:unknown|unexpected|unrecogni[sz]ed) (?:option|argument)|(invalid)).*")
_SESSION = "00000000-0000-4000-8000-000000000000"
Start = Callable[[Launch], str]
"""Runs the CLI, and returns what it printed."""


def missing_flags(config: Config, installed: InstalledHarness, inside: StepFolders, start: Start) -> list[str]:
    missing: list[str] = []
    tried: set[str] = set()
    for launch in _launches(config, installed, inside):
        args = list(launch.args)
        while not tried.issuperset(_flags(args)):
            refused, has_reached_the_end = _refused(args, start(replace(launch, args=[*args, _NO_SUCH_FLAG], stdin="")))
            missing += refused.values()
            if has_reached_the_end:
                tried.update(_flags(launch.args))
            if not refused:
                break
            args = _without(args, list(refused))
    return list(dict.fromkeys(missing))


def _launches(config: Config, installed: InstalledHarness, inside: StepFolders) -> Iterator[Launch]:
    """A reviewer's resumed run and an implementer's first. Between them they have every flag."""
    table = installed.config
    servers = [McpServer(name, server.timeout, script="true") for name, server in config.mcp.items()]
    of_a_role = next((a.effort for a in config.agents if a.harness == installed.name and a.effort), None)
    effort = effort_for("reviewer", of_a_role, table.effort, table.kind)
    budget = config.budget.task_usd or config.budget.day_usd or config.machine.day_usd
    for writable, session in ((False, _SESSION), (True, None)):
        request = AgentRequest("", "", {"type": "object"}, writable, inside, table, installed.model, session=session)
        yield installed.harness.launch(replace(request, budget_usd=budget, effort=effort, servers=servers))


def _flags(args: Sequence[str]) -> list[str]:
    return [arg for arg in args if re.fullmatch(r"--?[A-Za-z][\w-]*", arg)]


def _refused(args: Sequence[str], output: str) -> tuple[dict[str, str], bool]:
    """The flags that it complains of, each with its value if that is the fault; and whether it got to the last."""
    refused, has_reached_the_end = {}, False
    for complaint in _COMPLAINT.finditer(output):
        words = set(re.findall(r"[\w-]+", complaint[0]))
        if _NO_SUCH_FLAG[2:] in words:  # Gemini's parser leaves out the dashes.
            words |= {f"--{word}" for word in words}
        has_reached_the_end = has_reached_the_end or _NO_SUCH_FLAG in words
        for flag, value in pairwise([*args, ""]):
            if flag in words and flag in _flags(args):
                refused[flag] = f"{flag} {value}" if complaint[1] else flag
    return refused, has_reached_the_end


def _without(args: Sequence[str], flags: Sequence[str]) -> list[str]:
    """A flag's value goes with it."""
    pairs = pairwise(["", *args])
    return [arg for before, arg in pairs if arg not in flags and (before not in flags or arg.startswith("-"))]
