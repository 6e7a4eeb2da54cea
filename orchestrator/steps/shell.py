"""Runs a gate's or setup's command in the sandbox, with no credential."""

import hashlib
import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import count

from orchestrator.domain.text import one_line, without_colour
from orchestrator.sandbox.backend import Access, Places
from orchestrator.sandbox.runs import Run
from orchestrator.steps.context import Context, Program

KEPT_OUTPUT_BYTES = 200 * 1024
_NEVER_STARTED = re.compile(r"(bwrap: .*|\S*python[\d.]*: No module named \S+)\s*")


@dataclass(frozen=True)
class Ran:
    exit_code: int | None
    output: str
    overrun: str | None

    @property
    def passed(self) -> bool:
        return self.exit_code == 0 and not self.overrun

    @property
    def could_not_start(self) -> bool:
        return self.exit_code in (None, 126, 127) or (not self.passed and bool(_NEVER_STARTED.fullmatch(self.output)))

    @property
    def detail(self) -> str:
        last = " ".join(self.output.strip().splitlines()[-3:])
        return self.overrun or f"exit code {self.exit_code}. {one_line(last[-300:], 300)}".strip()


def digest(*commands: str | None) -> str:
    """For the name of a run, which must change when what it runs does."""
    return hashlib.sha256(repr(commands).encode()).hexdigest()[:8]


def run_shell(
    context: Context, name: str, command: str, places: Places, before: Callable[[], None] = lambda: None
) -> Ran:
    def program() -> Program:
        before()
        return Program(["/bin/sh", "-c", f"exec 2>&1; {command}"], Access(places, writable=True), {"CI": "true"})

    for attempt in count(1):
        run = Run(context.folder / f"{name}-{attempt}")
        result = context.follow(run, program)
        if not result.cut_short:
            break
        context.check_interruption(run, result)
    output = run.tail("stdout", KEPT_OUTPUT_BYTES) + run.tail("stderr", 4096) + result.error
    return Ran(result.exit_code, without_colour(output), context.overrun(result))
