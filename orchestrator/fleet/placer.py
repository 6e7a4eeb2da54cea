"""The leader's placer, which chooses a worker for each step that the scheduler lets start."""

from collections.abc import Callable, Collection
from functools import partial

from sqlalchemy import Connection

from orchestrator import clock
from orchestrator.config.settings import Config
from orchestrator.destinations.table import Destinations
from orchestrator.domain.errors import SetupError
from orchestrator.domain.subjects import SubjectId
from orchestrator.domain.waiting import Delay
from orchestrator.fleet.host import FleetHost, Worker
from orchestrator.fleet.placements import Placement
from orchestrator.project.limits import Limits, Wait
from orchestrator.project.project import Project
from orchestrator.steps.kinds import kind_of
from orchestrator.supervisor.job import Job, StepKey
from orchestrator.supervisor.placer import Candidate, Placer

Enqueue = Callable[[str, StepKey, Connection], None]
_FOR_EVER = 1e12
_RETURNS_BEFORE_BACKOFF = 3
_LONGEST_BACKOFF_SECONDS = 60


class FleetPlacer(Placer):
    def __init__(self, project: Project, destinations: Destinations, fleet: FleetHost, enqueue: Enqueue) -> None:
        super().__init__(project, destinations)
        self._fleet, self._enqueue = fleet, enqueue
        self.placed: dict[StepKey, Placement] = {}
        self.live: dict[StepKey, Placement] = {}
        """Those that are running, on a worker that has been heard from in time."""
        self._takeover = fleet.config.takeover
        self._workers: list[Worker] = []
        self._harnesses: set[str] = set()
        self._returns: dict[StepKey, tuple[int, float]] = {}
        """How often each step has come back postponed, and when it last did."""

    def refresh(self, *, may_take_over: bool) -> None:
        fleet = self._fleet
        self._takeover = fleet.config.takeover if may_take_over else _FOR_EVER
        self._workers, self.placed = fleet.members(), fleet.placements.all()
        if (harnesses := fleet.harnesses()) != self._harnesses:
            self._harnesses = harnesses
            self.forget_agents()
        self.live = {key: p for key, p in self.placed.items() if p.parked is None and p.silent_for < self._takeover}
        if any(not placement.is_wanted and key not in self.live for key, placement in self.placed.items()):
            fleet.placements.drop_unwanted(self._takeover)
        self._returns = {key: returns for key, returns in self._returns.items() if key in self.placed}

    def count_return(self, key: StepKey) -> None:
        """A worker whose config differs from ours may refuse what we allow, so such a step is sent ever less often."""
        self._returns[key] = (self._returns.get(key, (0,))[0] + 1, clock.now())

    def claim(self, subject_id: SubjectId) -> bool:
        """There is nothing to claim, since a placement does what a lock does on one machine."""
        return True

    def release(self, subject_ids: Collection[SubjectId]) -> None:
        pass

    @property
    def claimed(self) -> Collection[SubjectId]:
        return ()

    def has_begun(self, job: Job) -> bool:
        return job.key in self.placed

    def limits(self, *, unattended: bool) -> Limits:
        limits = super().limits(unattended=unattended)
        limits.low_disk = None  # Each worker answers for its own.
        return limits

    def with_agents(self, config: Config) -> Config:
        try:
            return super().with_agents(config)
        except SetupError:  # No worker has any harness, and merges must go on.
            return config

    def wait_for(self, candidate: Candidate) -> Wait | None:
        if any(worker.is_present for worker in self._able(candidate)):
            return None
        harness = self._harness(candidate)
        reason = "no worker is free to take it" if harness is None else f"no worker can run {harness or 'any agent'}"
        return Wait(Delay(waiting_for="worker", reason=f"{reason}; `agent-flow status` lists them"))

    def has_room(self, candidate: Candidate) -> bool:
        times, last = self._returns.get(candidate.job.key, (0, 0.0))
        backoff = min(2 ** min(times, 8), _LONGEST_BACKOFF_SECONDS) if times > _RETURNS_BEFORE_BACKOFF else 0
        return last + backoff <= clock.now() and bool(self._free(candidate))

    def place(self, candidate: Candidate) -> None:
        """On the worker that has the task's checkout, or else the least busy."""
        key, placements = candidate.job.key, self._fleet.placements
        home = placements.checkout_of(candidate.job.subject.number)[0]
        worker = min(self._free(candidate), key=lambda w: (w.site != home, len(self._busy(w)) / w.info.slots))
        deliver = partial(self._enqueue, worker.site, key)
        placement = placements.place(key, worker.site, self._harness(candidate), self._takeover, deliver)
        self.placed[key] = self.live[key] = placement

    def _harness(self, candidate: Candidate) -> str | None:
        """The one that the step will want. If that is a wrong guess, the step comes back and says which."""
        job, limits = candidate.job, candidate.limits
        kind = kind_of(job.step)
        agent = candidate.postponed_for or kind.agent(self.with_agents(limits.config), job.subject, job.step.work)
        if agent is None:
            return None
        choice = limits.choose(agent)
        return (agent if isinstance(choice, Wait) else choice).harness or ""

    def _able(self, candidate: Candidate) -> list[Worker]:
        """The workers that could run it, silent or not."""
        harness = self._harness(candidate)
        return [
            worker
            for worker in self._workers
            if worker.info.slots
            and harness in (None, *worker.info.harnesses)
            and not (candidate.job.step.is_paid and worker.info.problem)
        ]

    def _free(self, candidate: Candidate) -> list[Worker]:
        job, harness, able = candidate.job, self._harness(candidate), self._able(candidate)
        most = harness and candidate.limits.config.harness(harness).parallel
        if most and sum(placement.harness == harness for placement in self.live.values()) >= most:
            return []
        if last := self.placed.get(job.key):  # Only its host has what it has done so far.
            able = [w for w in able if w.site == last.site and w.silent_for < self._takeover] or able
        return [
            worker
            for worker in able
            if worker.is_present
            and (not job.step.is_paid or len(self._busy(worker) - {job.subject.number}) < worker.info.slots)
        ]

    def _busy(self, worker: Worker) -> set[int]:
        return {each.task_id for each in self.live.values() if each.site == worker.site and each.step.is_paid}
