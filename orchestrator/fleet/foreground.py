"""The placer of a command that drives one task of a fleet by itself, since no worker is running."""

from collections.abc import Collection

from orchestrator import clock
from orchestrator.destinations.table import Destinations
from orchestrator.domain.waiting import Delay
from orchestrator.execution.context import StepContext
from orchestrator.fleet.host import FleetHost
from orchestrator.fleet.placed_step import PlacedStep
from orchestrator.fleet.placements import Placement
from orchestrator.project.limits import Wait
from orchestrator.project.project import Project
from orchestrator.steps.kinds import kind_of
from orchestrator.steps.services import Services
from orchestrator.supervisor.job import StepKey
from orchestrator.supervisor.placer import Candidate, LocalPlacer
from orchestrator.supervisor.postponed import Postponement

_ELSEWHERE = Delay(
    waiting_for="worker", reason="another host has the step, and keeps it until it has been silent for fleet.takeover"
)


class ForegroundPlacer(LocalPlacer):
    """Its steps are placed and renewed like a worker's, so a worker that joins meanwhile leaves them alone."""

    def __init__(self, project: Project, destinations: Destinations, fleet: FleetHost) -> None:
        super().__init__(project, destinations)
        self._fleet = fleet
        self._ours: dict[StepKey, Placement] = {}
        self._placed: dict[StepKey, Placement] = {}
        self._renewed_at = 0.0
        self._may_take_over_at: float | None = None
        """If the store was down, every host seems silent. They are given until then to be heard from."""

    def renew(self, running: Collection[StepKey]) -> set[StepKey]:
        fleet = self._fleet
        self._may_take_over_at = self._may_take_over_at or clock.now() + fleet.config.outage_grace
        self._placed = fleet.placements.all()
        if clock.monotonic() > self._renewed_at + fleet.config.heartbeat_interval:
            self._renewed_at = clock.monotonic()
            fleet.placements.renew(fleet.site, running)
        return {key for key in running if not self._ours[key].still_holds(self._placed)}

    def is_in_charge(self) -> bool:
        return self.project.daemon.find() is None

    def wait_for(self, candidate: Candidate) -> Wait | None:
        last = self._placed.get(candidate.job.key)
        if last is None or last.site == self._fleet.site or last.parked:
            return None
        if last.silent_for < self._fleet.config.takeover:
            return Wait(_ELSEWHERE)
        is_too_soon = candidate.limits.now < (self._may_take_over_at or 0)
        return Wait(_ELSEWHERE, self._may_take_over_at, is_brief=True) if is_too_soon else None

    def place(self, candidate: Candidate) -> None:
        job, fleet, harness = candidate.job, self._fleet, None
        if job.step.is_paid:
            agent = kind_of(job.step).agent(self.with_agents(candidate.limits.config), job.subject, job.step.work)
            harness = agent.harness if agent else None
        self._ours[job.key] = fleet.placements.place(job.key, fleet.site, harness, fleet.config.takeover)

    async def run(self, context: StepContext) -> Postponement | None:
        services, placement = (
            Services(self.project, self.destinations, context),
            self._ours[context.subject.id, context.key],
        )
        return await PlacedStep(services, self._fleet, placement, follows_base=False).run()
