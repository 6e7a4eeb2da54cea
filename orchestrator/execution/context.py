"""What every step is given, and how it runs a program so that a restart can pick it up again."""

import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import cycle
from pathlib import Path

import structlog

from orchestrator import clock
from orchestrator.config.settings import AgentConfig, Config
from orchestrator.domain.errors import ForgeUnavailable
from orchestrator.domain.events import HostRefused
from orchestrator.domain.runs import Failure, FailureKind, Refusal
from orchestrator.domain.steps import MergeStep, Step
from orchestrator.domain.tasks import Task
from orchestrator.execution.launch import Program, ProgramLauncher
from orchestrator.project.limits import Limits
from orchestrator.project.project import Project
from orchestrator.project.secrets import Secrets
from orchestrator.project.task_log import Kind, LogEntry
from orchestrator.sandbox.backend import Places, Sandbox
from orchestrator.sandbox.runs import Run, RunResult
from orchestrator.workspace.checkout_cache import CheckoutCache
from orchestrator.workspace.checkouts import Checkout
from orchestrator.workspace.files import locked, remove, write_atomically

_MOST_REFUSALS = 100


class StepFailure(Exception):
    def __init__(self, failure: Failure) -> None:
        super().__init__(failure.message)
        self.failure = failure

    @classmethod
    def of(cls, kind: FailureKind, message: str) -> "StepFailure":
        return cls(Failure(kind=kind, message=message))


class Interrupted(Exception):
    """The step was told to stop. It is still pending, unless its task has moved on."""


class Detached(Exception):
    """The supervisor is leaving, and the step's program runs on for the next one to rejoin."""


class Postponed(Exception):
    """The step may not go on now. It is run again, from the top, when this agent may run or the trouble is over."""

    def __init__(self, agent: AgentConfig | None, trouble: ForgeUnavailable | None = None) -> None:
        self.agent, self.trouble = agent, trouble


@dataclass
class Context:
    project: Project
    task: Task
    step: Step
    unattended: bool = False
    stop: threading.Event = field(default_factory=threading.Event)
    detach: bool = False
    """With `stop`: leave the program running."""
    was_refused: bool = False
    """Whether a provider has just turned its agent away."""
    moves: int = 0
    """In a fleet: how often the step has gone to another host, which began it again."""
    only_harness: str | None = None
    """In a fleet: the one that the step was sent here for. To use another, it must be sent again."""
    _checkouts: list[tuple[Checkout, CheckoutCache]] = field(default_factory=list, init=False)

    def limits(self) -> Limits:
        return self.project.limits(unattended=self.unattended)

    def check_stop(self) -> None:
        if self.stop.is_set():
            raise Detached if self.detach else Interrupted

    def check_lease(self) -> None:
        """Before anything that cannot be taken back. Raises Stale if another host has taken the step over."""
        self.project.host.check_lease()

    @property
    def label(self) -> str:
        """The step's key, and a different one on each host that it has been to."""
        return f"{self.step.key}/move-{self.moves}" if self.moves else self.step.key

    @contextmanager
    def holding(self, *locks: Path, shared: bool = False) -> Iterator[int]:
        """Wait for any one of these locks, unless told to stop."""
        with ExitStack() as stack:
            for lock in cycle(locks):
                with suppress(BlockingIOError):
                    descriptor = stack.enter_context(locked(lock, wait=False, shared=shared))
                    break
                self.stop.wait(0.1 / len(locks))
                self.check_stop()
            yield descriptor

    @cached_property
    def folder(self) -> Path:
        return self.project.folder(self.task.id) / "steps" / self.step.key

    @property
    def scratch(self) -> Path:
        """Checkouts, homes and packets, which go when the step has ended."""
        return self.folder / "scratch"

    @cached_property
    def config(self) -> Config:
        def current() -> Config:
            config = self.project.config()
            return config if isinstance(self.step.work, MergeStep) else self.project.with_agents(config)

        frozen = self.project.store.frozen_config(self.task, current)
        return self.project.host.localize(frozen, self.project.config)

    @cached_property
    def confinement(self) -> ProgramLauncher:
        return ProgramLauncher(self.config, self.project.sandbox(self.config), self.project.state.parent)

    @property
    def sandbox(self) -> Sandbox:
        return self.confinement.sandbox

    @cached_property
    def secrets(self) -> Secrets:
        return self.project.secrets()

    def tell(self, who: str, kind: Kind, text: str) -> None:
        text = self.secrets.mask(text)
        entry = LogEntry(at=clock.now(), round=self.task.round, who=who, kind=kind, text=text, usage=self.task.usage)
        self.project.host.task_log(self.task.id).append(entry)
        if self.unattended and kind in ("begins", "notice", "ends"):
            structlog.get_logger().info(text, task=self.task.id, round=self.task.round, who=who)

    def once(self, name: str, work: Callable[[], str | None]) -> str:
        """Do something the first time through this step only, since an agent may be at work by the second."""
        marker = self.folder / f"{name}.done"
        if marker.exists():
            return marker.read_text()
        write_atomically(marker, outcome := work() or "")
        return outcome

    def fresh_checkout(self, name: str, commit: str, base: str, *, writable: bool = False) -> tuple[Checkout, Places]:
        """A commit's files, with a HOME and a packet folder, that nothing else has touched."""
        checkout = Checkout(self.project.private_git, self.scratch / name)
        places = Places(checkout.path, checkout.folder / "home", checkout.folder / "packet")
        spares = CheckoutCache(self._desk, writable)
        self._checkouts.append((checkout, spares))

        def create() -> None:
            spares.check_out(checkout, commit)
            checkout.create_git_dir(self.task.branch, commit, {self.task.base_branch: base})
            places.home.mkdir()

        self.once(f"checkout-{name}", create)
        return checkout, places

    def clear_scratch(self) -> None:
        """Once the step's end is recorded. Its checkouts wait for the next round, and go when the desk does."""
        if self._checkouts and self._desk.exists() and self.sandbox.confines:
            runs = (Run(lock.parent) for lock in self.folder.glob("*/lock"))
            if all(run.result() for run in runs):
                for checkout, spares in self._checkouts:
                    spares.put_back(checkout)
        remove(self.scratch)

    @property
    def _desk(self) -> Path:
        return self.project.folder(self.task.id) / "desk"

    def follow(
        self, run: Run, who: str, program: Callable[[], Program], on_line: Callable[[bytes, bool], None] | None = None
    ) -> RunResult:
        """See a run to its end: start it, rejoin it, or collect what it left.

        `on_line` gets each line of stdout, and whether the run is live and not just being read back.
        """
        if not run.started:
            self.check_stop()
            self.confinement.start(run, program())
        live, pause = run.ours or run.result() is None, 0.05
        while True:
            result = run.result()
            if on_line:
                for line in run.new_lines(to_the_end=result is not None):
                    on_line(line, live)
            for target, remedy in run.refusals():
                self._report(Refusal(target=target, who=who, remedy=remedy))
            if result:
                return result
            run.linger(pause)
            if self.stop.is_set():
                if self.detach:
                    raise Detached
                run.stop()
                run.wait()
            pause = min(pause * 1.3, 0.2)

    def check_interruption(self, run: Run, result: RunResult) -> None:
        """After a run that was cut short. Returning means that it was long ago, and can be run again."""
        self.check_stop()
        if run.ours:
            raise StepFailure.of("transient", f"its runner was ended from outside. {result.error}".strip())

    def _report(self, refusal: Refusal) -> None:
        """Once for each task, since every round will try the same again."""
        if refusal not in self.task.refusals and len(self.task.refusals) < _MOST_REFUSALS:
            self.project.advance(
                self.task.id, HostRefused(refusal=refusal), once=f"refused {refusal.who} {refusal.target}"
            )
            self.task = self.task.but(refusals=(*self.task.refusals, refusal))
            self.tell(refusal.who, "notice", f"the sandbox refused {refusal.target}. {refusal.remedy}")
