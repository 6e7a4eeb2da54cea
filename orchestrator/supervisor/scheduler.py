"""Decides which steps start now. `run` and `serve` differ only in which tasks it is given."""

from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Any, cast

from orchestrator.config.settings import Config
from orchestrator.core.state_machine import Stale
from orchestrator.domain.events import BaseMoved, Delayed, Started
from orchestrator.domain.steps import CleanUpStep, HandOverStep, MergeStep, ProbeStep, Step
from orchestrator.domain.tasks import Task
from orchestrator.domain.waiting import Delay
from orchestrator.execution.context import Context, Postponed
from orchestrator.project.limits import Limits, Wait, unmet_dependencies
from orchestrator.project.project import Project
from orchestrator.supervisor.base_tips import BaseTips
from orchestrator.supervisor.postponed import Key, PostponedSteps
from orchestrator.supervisor.run_step import run_step
from orchestrator.workspace.files import locked

_STEPS_PER_TASK = 8
"""Or as many as it has reviewers, if that is more."""
_UNPAID_AT_ONCE = 16
"""They take no slot, but each has a thread and open files, and a restart may find a thousand due."""
_FRONT_OF_QUEUE = 100
"""Only so many queued tasks record a delay that comes and goes, since each change of it is an event for each."""
_RECORDS_PER_LOOK = 100
"""So that a pause of a long queue keeps no merge or signal waiting."""
_RETRY_LOCK_SECONDS = 1.0
_PROBE = Step(key="", work=ProbeStep())
PATIENCE_SECONDS = 20
"""A command waits out trouble with the forge only if the next try is this near."""


class Scheduler:
    """Not thread-safe: one caller alternates `ended` and `look`."""

    def __init__(self, project: Project, only: Any = None, wanted: Callable[[Step], bool] = bool) -> None:
        self.project, self.only, self.wanted = project, only, wanted
        self.running: dict[Key, Context] = {}
        self.next_look: float | None = None
        """When something falls due by the clock alone."""
        self.has_timers = False
        """Whether a step waits only for its time, or for another process to let go of its task."""
        self._tasks: dict[int, tuple[int, Task]] = {}
        self._in_line = self._recorded = 0
        self._waiting = PostponedSteps()
        self._bases = BaseTips(project)
        self._locks: dict[int, ExitStack] = {}
        self._config: tuple[Config, Config] | None = None

    @property
    def is_idle(self) -> bool:
        """Nothing runs, and no delay is left for the next look to record."""
        return not self.running and self._recorded < _RECORDS_PER_LOOK

    def run(self, context: Context) -> Postponed | None:
        """On a thread of its own."""
        return run_step(context)

    def ended(self, context: Context, postponed: Postponed | None) -> None:
        del self.running[context.task.id, context.step.key]
        if postponed:
            self._waiting.enter(context, postponed)

    def look(self) -> None:
        """Add to `running` the steps that should start."""
        limits = self._limits()
        self.next_look, self.has_timers = None, False
        self._in_line = self._recorded = 0
        tasks = self._load()
        pending = {(task.id, step.key) for task in tasks for step in task.pending}
        self._waiting.tidy(pending, self.running, limits)
        leaving = self.running.keys() - pending
        for key in leaving:
            self.running[key].stop.set()
        for task in sorted(tasks, key=self._rank):
            if all(number != task.id for number, _ in leaving):
                with suppress(Stale):  # An operator got in first. Their wake brings another look.
                    self._consider(task, limits)
            if task.id in self._locks:  # At once, or a long queue would take all the files that may be open.
                self._let_go({task.id})
        self._let_go(set(self._locks))

    def claim(self, task_id: Any) -> bool:
        """Become the one process that runs this task's steps."""
        if task_id not in self._locks:
            stack = ExitStack()
            try:
                stack.enter_context(locked(self.project.driver_lock(task_id), wait=False))
            except BlockingIOError:
                return False
            self._locks[task_id] = stack
        return True

    def release(self, keep: set[int]) -> None:
        for task_id in self._locks.keys() - keep:
            self._locks.pop(task_id).close()

    def _let_go(self, task_ids: set[int]) -> None:
        """Of those that have nothing running. A command keeps its task until it ends."""
        if self.only is None:
            self.release(keep=(self._locks.keys() - task_ids) | {number for number, _ in self.running})

    def _limits(self) -> Limits:
        return self.project.limits(unattended=self.only is None)

    def _load(self) -> list[Task]:
        known, store = self._tasks, self.project.store
        one = store.work_version(self.only) if self.only else None
        versions: Any = store.with_work() if self.only is None else {} if one is None else {self.only: one}
        self._tasks = {
            number: known[number]
            if number in known and known[number][0] == version
            else (version, cast(Task, store.subject(number)))
            for number, version in versions.items()
        }
        return [task for _, task in self._tasks.values()]

    def _rank(self, task: Task) -> tuple[float, bool, bool, int, int]:
        """First those whose agents may be running already, then those begun, then by priority and age."""
        running = any(self._has_begun(task, step) for step in task.pending)
        return (
            self._waiting.refused_at(task.id),
            not running,
            not task.pending,
            -getattr(task, "priority", 0),
            task.number,
        )

    def _has_begun(self, task: Task, step: Step) -> bool:
        return (self.project.folder(task.id) / "steps" / step.key).exists()

    def _consider(self, task: Task, limits: Limits) -> None:
        if task.phase == "queued":
            if not self._takes_its_turn(task, limits):
                return
            task = self.project.advance(task.id, Started(with_planner=limits.config.planner is not None))
        elif isinstance(task, Task) and task.red_base and not task.pending and self.wanted(_PROBE):
            tip = self._bases.tip(task, limits.now)
            if tip and tip != task.red_base.commit and self._claim(task, limits):
                task = self.project.advance(task.id, BaseMoved(commit=tip))
        ready: list[Step] = []
        delays: list[Delay] = []
        for step in task.pending:
            if (task.id, step.key) in self.running or not self.wanted(step):
                continue
            if step.not_before > limits.now:
                self._look_by(step.not_before, timer=True)
            elif delay := self._noted(self._wait_for(task, step, limits)):
                delays.append(delay)
            else:
                ready.append(step)
        self._record(task, next(iter(delays), None), limits)
        for step in ready:
            if self._has_room(task, step, limits) and self._claim(task, limits):
                self._start(task, step, limits)

    def _takes_its_turn(self, task: Task, limits: Limits) -> bool:
        """Claim a queued task, or else record why it waits."""
        if delay := unmet_dependencies(self.project.store, task):
            self._record(task, delay, limits)
            return False
        wait = self._wait_to_begin(task, limits)
        delay = self._noted(wait)
        if not wait and self._may_begin(task, limits) and self._claim(task, limits):
            return True
        self._in_line += 1
        only_waits_its_turn = wait and wait.comes_and_goes and self._in_line > _FRONT_OF_QUEUE
        self._record(task, None if only_waits_its_turn else delay, limits)
        return False

    def _start(self, task: Task, step: Step, limits: Limits) -> None:
        self._waiting.steps.pop((task.id, step.key), None)
        self.running[task.id, step.key] = Context(self.project, task, step, limits.unattended)

    def _wait_to_begin(self, task: Task, limits: Limits) -> Wait | None:
        if task.parts:
            return None
        agent = self._with_agents(limits.config).writer(task.role)
        if isinstance(choice := limits.choose(agent), Wait):
            return choice
        return limits.backlog or self._waiting.full(limits) or self._waiting.for_agent(task.id, agent, limits)

    def _wait_for(self, task: Task, step: Step, limits: Limits) -> Wait | None:
        if trouble := self._waiting.for_forge((task.id, step.key), limits.now):
            is_brief = trouble.kind != "auth" and trouble.retry_at < limits.now + PATIENCE_SECONDS
            self._look_by(trouble.retry_at, timer=is_brief)
            return Wait(Delay(waiting_for="forge", reason=trouble.message))
        if isinstance(step.work, MergeStep | HandOverStep | CleanUpStep):
            return None
        if (task.id, step.key) in self._waiting.steps:
            self._with_agents(limits.config)
        postponed = self._waiting.steps.get((task.id, step.key))
        if postponed is None:
            # One that has begun may have an agent to collect, and that costs nothing.
            return None if self._has_begun(task, step) else limits.machine
        return self._waiting.for_agent(task.id, postponed.agent, limits) if postponed.agent else limits.machine

    def _with_agents(self, config: Config) -> Config:
        if self._config is None or self._config[0] is not config:
            if self._config:
                self._waiting.steps.clear()  # The new config may give their roles to other harnesses.
            self._config = (config, self.project.with_agents(config))
        return self._config[1]

    def _may_begin(self, task: Task, limits: Limits) -> bool:
        return self._has_slot(task, limits)

    def _has_slot(self, task: Task, limits: Limits) -> bool:
        busy = {context.task.id for context in self.running.values() if context.step.is_paid}
        return task.id in busy or len(busy) < limits.config.limits.parallel

    def _has_room(self, task: Task, step: Step, limits: Limits) -> bool:
        others = self.running.values()
        if isinstance(step.work, MergeStep):
            return not any(isinstance(other.step.work, MergeStep) for other in others)
        if isinstance(step.work, CleanUpStep) and task.phase == "done":
            # Deleting checkouts takes longer than merging, so they would pile up, each on a thread.
            cleaning = sum(isinstance(other.step.work, CleanUpStep) for other in others)
            return cleaning < max(limits.config.limits.parallel // 2, 1)
        if not step.is_paid:
            return sum(not other.step.is_paid for other in others) < _UNPAID_AT_ONCE
        own = sum(other.task.id == task.id for other in others)
        return self._has_slot(task, limits) and own < max(_STEPS_PER_TASK, len(task.rules.reviewers))

    def _claim(self, task: Task, limits: Limits) -> bool:
        if not (claimed := self.claim(task.id)):
            self._look_by(limits.now + _RETRY_LOCK_SECONDS, timer=True)
        return claimed

    def _record(self, task: Task, delay: Delay | None, limits: Limits) -> None:
        if delay == task.delay or (isinstance(task, Task) and (task.is_closed or task.escalation)):
            return
        if self._recorded >= _RECORDS_PER_LOOK:
            self._look_by(limits.now)
        elif self._claim(task, limits):
            self._recorded += 1
            self.project.advance(task.id, Delayed(delay=delay))

    def _noted(self, wait: Wait | None) -> Delay | None:
        if wait and wait.until:
            self._look_by(wait.until)
        return wait.delay if wait else None

    def _look_by(self, moment: float, *, timer: bool = False) -> None:
        self.next_look = min(moment, self.next_look or moment)
        self.has_timers = self.has_timers or timer
