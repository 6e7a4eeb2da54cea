"""One attempt at one step: what it is for, where its files and its log are, and how it is cancelled."""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import anyio
import anyio.lowlevel

from orchestrator import clock
from orchestrator.domain.runs import Usage
from orchestrator.domain.steps import Step
from orchestrator.domain.subjects import Subject
from orchestrator.execution.locks import holding
from orchestrator.logs import log
from orchestrator.project.secrets import Secrets
from orchestrator.project.step_files import StepFiles
from orchestrator.project.task_log import Kind, LogEntry, TaskLog
from orchestrator.threads import shielded


@dataclass
class StepContext:
    """Make it in the event loop. Whoever runs the step enters `cancel_scope` around it."""

    subject: Subject
    """As it was when the step began."""
    step: Step
    files: StepFiles
    task_log: TaskLog
    read_secrets: Callable[[], Secrets]
    unattended: bool = False
    """Whether a daemon runs it, and not a command that somebody is watching."""
    moves: int = 0
    """In a fleet: how often the step has gone to another host, which began it again."""
    only_harness: str | None = None
    """In a fleet: the harness that the step was sent here for. To use another, it must be sent again."""

    usage: Usage = field(init=False)
    """The subject's, with what this step has added."""
    was_refused: bool = field(default=False, init=False)
    """Whether a provider has just turned its agent away."""
    after_recording: list[Callable[[], None]] = field(default_factory=list, init=False)
    """Called once the step's event is in the store."""
    cancel_scope: anyio.CancelScope = field(default_factory=anyio.CancelScope, init=False)
    stops_programs: bool = field(default=False, init=False)
    _is_detaching: bool = field(default=False, init=False)
    _is_detachable: bool = field(default=False, init=False)

    def __post_init__(self) -> None:
        self.usage = self.subject.usage

    @property
    def key(self) -> str:
        return self.step.key

    @property
    def label(self) -> str:
        """The step's key, made different on each host that it has been to."""
        return f"{self.key}/move-{self.moves}" if self.moves else self.key

    @cached_property
    def secrets(self) -> Secrets:
        return self.read_secrets()

    def log(self, who: str, kind: Kind, text: str) -> None:
        text, round = self.secrets.mask(text), self.subject.round
        self.task_log.append(LogEntry(at=clock.now(), round=round, who=who, kind=kind, text=text, usage=self.usage))
        if self.unattended and kind in ("begins", "notice", "ends"):
            log.info(text, task=self.subject.id, round=round, who=who)

    def stop(self) -> None:
        """Cancel the step, and end its programs. It stays pending, unless its subject has moved on."""
        self.stops_programs = True
        self.cancel_scope.cancel()

    def detach(self) -> None:
        """Cancel the step once it is `detachable`, and leave its programs running for the next supervisor to rejoin.

        Until then it goes on, so that a merge or a finished agent's result is not left for a supervisor that may
        never come.
        """
        self._is_detaching = True
        if self._is_detachable:
            self.cancel_scope.cancel()

    @contextmanager
    def detachable(self) -> Iterator[None]:
        """Put this around a wait that may be long."""
        self._is_detachable = True
        try:
            if self._is_detaching:
                self.cancel_scope.cancel()
            yield
        finally:
            self._is_detachable = False

    async def detach_if_asked(self) -> None:
        """Call this before starting a program."""
        with self.detachable():
            await anyio.lowlevel.checkpoint_if_cancelled()

    def holding(self, *locks: Path, shared: bool = False) -> AbstractAsyncContextManager[int]:
        return holding(*locks, shared=shared, while_waiting=self.detachable)

    @asynccontextmanager
    async def on_stop(self, clean_up: Callable[[], Awaitable[object]]) -> AsyncIterator[None]:
        """If `stop` cancels the body, finish `clean_up` before the cancellation goes on."""
        try:
            yield
        except anyio.get_cancelled_exc_class():
            if self.stops_programs:
                with shielded():
                    await clean_up()
            raise
