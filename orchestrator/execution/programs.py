"""Runs a step's programs in the sandbox, in such a way that the step can rejoin them after a restart."""

import hashlib
from collections.abc import Callable
from contextlib import closing
from itertools import count
from typing import Protocol

import anyio.lowlevel

from orchestrator.domain.events import HostRefused
from orchestrator.domain.runs import Refusal
from orchestrator.execution.command_result import CommandResult
from orchestrator.execution.context import StepContext
from orchestrator.execution.errors import StepFailure
from orchestrator.execution.launch import Program, ProgramLauncher
from orchestrator.project.recorder import EventRecorder
from orchestrator.sandbox.runs import Run, RunResult
from orchestrator.threads import Pool, blocking

_MAX_REFUSALS = 100
_OUTPUT = Pool("output", 2)
"""For reading programs' output, so that slow checkouts cannot keep an agent from being stopped at its budget."""


class OutputReader(Protocol):
    """Its methods are called on a thread of the pool."""

    def on_line(self, line: bytes, *, is_live: bool) -> None:
        """A line of stdout. It is not live if the run had ended before this attempt at the step."""

    def on_end(self, result: RunResult) -> None:
        """After the last line, even if the step is being stopped."""


def digest(*commands: object) -> str:
    """For the name of a run, which must change when what it runs does."""
    return hashlib.sha256(repr(commands).encode()).hexdigest()[:8]


class Programs:
    def __init__(self, context: StepContext, launcher: ProgramLauncher, recorder: EventRecorder) -> None:
        self.context, self.launcher, self._recorder = context, launcher, recorder
        self._refusals = set(context.subject.refusals)

    async def run_command(
        self, who: str, name: str, program: Program, before: Callable[[], None] = lambda: None
    ) -> CommandResult:
        """A gate's or the setup's. `before` is called only if it has to be started, and not if it is rejoined."""

        def start(run: Run) -> None:
            before()
            self.launcher.start(run, program)

        for attempt in count(1):
            run = self.context.files.run(f"{name}-{attempt}")
            if not run.started:
                await self.context.detach_if_asked()
                await blocking(start, run)
            result = await self.follow(run, who)
            if not result.cut_short:
                break
            await self.check_interruption(run, result)
        return await blocking(self.launcher.command_result, run, result, program.timeout)

    async def follow(self, run: Run, who: str, reader: OutputReader | None = None) -> RunResult:
        """See a started run to its end. Between the runner's wake-ups this holds no thread."""
        is_live = run.ours or run.result() is None

        def catch_up() -> RunResult | None:
            result = run.result()
            if reader:
                for line in run.new_lines(to_the_end=result is not None):
                    reader.on_line(line, is_live=is_live)
            for target, remedy in run.refusals():
                self._report(Refusal(target=target, who=who, remedy=remedy))
            if reader and result:
                reader.on_end(result)
            return result

        async def wait() -> None:
            with self.context.detachable():
                await run.news()

        async def stop() -> None:
            run.stop()
            await run.finished()
            await _OUTPUT.run(catch_up)

        with closing(run):
            async with self.context.on_stop(stop):
                if run.ours:  # It has only just been started.
                    await wait()
                while (result := await _OUTPUT.run(catch_up)) is None:
                    await wait()
        return result

    async def check_interruption(self, run: Run, result: RunResult) -> None:
        """For a run that was cut short. If that was before this attempt, it returns, and the caller runs it again."""
        await anyio.lowlevel.checkpoint_if_cancelled()
        if run.ours:
            raise StepFailure.of("transient", f"its runner was ended from outside. {result.error}".strip())

    def _report(self, refusal: Refusal) -> None:
        """Only once for each task, since every round will try the same host again."""
        if refusal not in self._refusals and len(self._refusals) < _MAX_REFUSALS:
            once = f"refused {refusal.who} {refusal.target}"
            self._recorder.advance(self.context.subject.id, HostRefused(refusal=refusal), once=once)
            self._refusals.add(refusal)
            self.context.log(refusal.who, "notice", f"the sandbox refused {refusal.target}. {refusal.remedy}")
