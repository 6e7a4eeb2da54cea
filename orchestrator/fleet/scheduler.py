"""The leader's scheduler. The rules of one machine say what may start, and this says where."""

from collections.abc import Callable
from functools import partial

from sqlalchemy import Connection

from orchestrator import clock
from orchestrator.config.settings import AgentConfig, Config
from orchestrator.domain import steps
from orchestrator.domain.errors import SetupError
from orchestrator.domain.steps import Step
from orchestrator.domain.tasks import Task
from orchestrator.domain.waiting import Delay
from orchestrator.execution.context import Context
from orchestrator.fleet.host import FleetHost, Worker
from orchestrator.fleet.placements import Key, Placement
from orchestrator.fleet.postponed import Postponement
from orchestrator.project.limits import Limits, Wait
from orchestrator.project.project import Project
from orchestrator.supervisor.scheduler import Scheduler

_FOR_EVER = 1e12
_FIRST_STEP = Step(key="", work=steps.ImplementStep())
_FREE_PARKINGS = 3
_LONGEST_BACKOFF_SECONDS = 60


class FleetScheduler(Scheduler):
    """It keeps nothing that matters: `running` is read from the placements, so a new leader goes on from there."""

    def __init__(self, project: Project, fleet: FleetHost, enqueue: Callable[[str, Key, Connection], None]) -> None:
        super().__init__(project)
        self.fleet, self.enqueue = fleet, enqueue
        self.may_take_over = True
        self._workers: list[Worker] = []
        self._placed: dict[Key, Placement] = {}
        self._harnesses: set[str] = set()
        self._parkings: dict[Key, tuple[int, float]] = {}
        """How often each step has come back, and when it last did."""

    @property
    def _takeover(self) -> float:
        return self.fleet.config.takeover if self.may_take_over else _FOR_EVER

    def look(self) -> None:
        self._workers, self._placed = self.fleet.members(), self.fleet.placements.all()
        if (harnesses := self.fleet.harnesses()) != self._harnesses:
            self._harnesses, self._config = harnesses, None
        live = {key for key, p in self._placed.items() if p.parked is None and p.silent_for < self._takeover}
        for key in self.running.keys() - live:
            self._came_back(key)
        for key in live - self.running.keys():
            self.running[key] = Context(self.project, self.project.store.task(key[0]), self._placed[key].step)
        if any(not placement.is_wanted and key not in live for key, placement in self._placed.items()):
            self.fleet.placements.drop_unwanted(self._takeover)
        self._parkings = {key: count for key, count in self._parkings.items() if key in self._placed}
        super().look()

    def claim(self, task_id: int) -> bool:
        """A placement does what a lock does on one machine."""
        return True

    def _came_back(self, key: Key) -> None:
        context, parked = self.running[key], self._placed[key].parked if key in self._placed else None
        parking = Postponement.model_validate_json(parked or "{}")
        context.was_refused = parking.was_refused
        self.ended(context, parking.postponed)
        if parking.is_postponed and not parking.was_refused:
            self._parkings[key] = (self._parkings.get(key, (0,))[0] + 1, clock.now())

    def _limits(self) -> Limits:
        limits = super()._limits()
        limits.low_disk = None  # Each worker answers for its own.
        return limits

    def _with_agents(self, config: Config) -> Config:
        try:
            return super()._with_agents(config)
        except SetupError:  # No worker has any harness, and merges must go on.
            return config

    def _has_begun(self, task: Task, step: Step) -> bool:
        return (task.id, step.key) in self._placed

    def _wait_to_begin(self, task: Task, limits: Limits) -> Wait | None:
        return (None if task.parts else self._lack(task, _FIRST_STEP, limits)) or super()._wait_to_begin(task, limits)

    def _wait_for(self, task: Task, step: Step, limits: Limits) -> Wait | None:
        return self._lack(task, step, limits) or super()._wait_for(task, step, limits)

    def _may_begin(self, task: Task, limits: Limits) -> bool:
        return super()._may_begin(task, limits) and bool(task.parts or self._free(task, _FIRST_STEP, limits))

    def _has_room(self, task: Task, step: Step, limits: Limits) -> bool:
        # If a worker's config differs from ours, it may refuse what we allow, and would be asked for ever.
        times, last = self._parkings.get((task.id, step.key), (0, 0.0))
        if times > _FREE_PARKINGS and (due := last + min(2 ** min(times, 8), _LONGEST_BACKOFF_SECONDS)) > limits.now:
            self._look_by(due)
            return False
        return super()._has_room(task, step, limits) and bool(self._free(task, step, limits))

    def _start(self, task: Task, step: Step, limits: Limits) -> None:
        key, desk = (task.id, step.key), self.fleet.placements.desk(task.id)[0]
        worker = min(self._free(task, step, limits), key=lambda w: (w.site != desk, len(self._busy(w)) / w.info.slots))
        harness, deliver = self._harness(task, step, limits), partial(self.enqueue, worker.site, key)
        self._placed[key] = self.fleet.placements.place(key, worker.site, harness, self._takeover, deliver)
        super()._start(task, step, limits)

    def _harness(self, task: Task, step: Step, limits: Limits) -> str | None:
        """The one that the step will want. If that is a wrong guess, the step comes back and says which."""
        postponed = self._waiting.steps.get((task.id, step.key))
        agent = (postponed and postponed.agent) or agent_of(self._with_agents(limits.config), task, step)
        if agent is None:
            return None
        choice = limits.choose(agent)
        return (agent if isinstance(choice, Wait) else choice).harness or ""

    def _able(self, task: Task, step: Step, limits: Limits) -> list[Worker]:
        """The workers that could run it, silent or not."""
        harness = self._harness(task, step, limits)
        return [
            worker
            for worker in self._workers
            if worker.info.slots
            and harness in (None, *worker.info.harnesses)
            and not (step.is_paid and worker.info.problem)
        ]

    def _lack(self, task: Task, step: Step, limits: Limits) -> Wait | None:
        if any(worker.is_present for worker in self._able(task, step, limits)):
            return None
        harness = self._harness(task, step, limits)
        reason = "no worker is free to take it" if harness is None else f"no worker can run {harness or 'any agent'}"
        return Wait(Delay(waiting_for="worker", reason=f"{reason}; `agent-flow status` lists them"))

    def _free(self, task: Task, step: Step, limits: Limits) -> list[Worker]:
        harness, able = self._harness(task, step, limits), self._able(task, step, limits)
        most = harness and limits.config.harness(harness).parallel
        if most and sum(self._placed[key].harness == harness for key in self.running) >= most:
            return []
        if last := self._placed.get((task.id, step.key)):  # Only its host has what it has done so far.
            able = [w for w in able if w.site == last.site and w.silent_for < self._takeover] or able
        return [
            worker
            for worker in able
            if worker.is_present and (not step.is_paid or len(self._busy(worker) - {task.id}) < worker.info.slots)
        ]

    def _busy(self, worker: Worker) -> set[int]:
        placed = (self._placed[key] for key in self.running)
        return {placement.task_id for placement in placed if placement.site == worker.site and placement.step.is_paid}


def agent_of(config: Config, task: Task, step: Step) -> AgentConfig | None:
    match step.work:
        case steps.ImplementStep():
            return config.writer(task.role)
        case steps.PlanStep():
            return config.planner
        case steps.ReviewStep(assignment=assignment):
            return next((entry for entry in config.reviewers if entry.name == assignment.reviewer), None)
        case steps.VerifyStep():
            return config.verifier
        case steps.TriageStep():
            return config.reviewers[0]
    return None
