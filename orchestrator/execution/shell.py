"""Runs a gate's or setup's command in the sandbox, with no credential."""

import hashlib
from collections.abc import Callable
from itertools import count

from orchestrator.execution.command_result import CommandResult
from orchestrator.execution.context import Context
from orchestrator.execution.launch import Program
from orchestrator.sandbox.runs import Run


def digest(*commands: object) -> str:
    """For the name of a run, which must change when what it runs does."""
    return hashlib.sha256(repr(commands).encode()).hexdigest()[:8]


def run_shell(
    context: Context, who: str, name: str, program: Program, before: Callable[[], None] = lambda: None
) -> CommandResult:
    def prepared() -> Program:
        before()
        return program

    for attempt in count(1):
        run = Run(context.folder / f"{name}-{attempt}")
        result = context.follow(run, who, prepared)
        if not result.cut_short:
            break
        context.check_interruption(run, result)
    return context.confinement.ran(run, result, program.timeout)
