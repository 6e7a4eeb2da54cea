"""A command that drives one task of a fleet by itself, since no worker is running."""

from collections.abc import Callable

from orchestrator import clock
from orchestrator.domain.steps import Step
from orchestrator.domain.tasks import Task
from orchestrator.domain.waiting import Delay
from orchestrator.execution.context import Context, Postponed
from orchestrator.fleet.host import FleetHost
from orchestrator.fleet.placements import Key, Placement
from orchestrator.fleet.remote_step import run_placed_step
from orchestrator.fleet.scheduler import agent_of
from orchestrator.project.limits import Limits, Wait
from orchestrator.project.project import Project
from orchestrator.supervisor.scheduler import Scheduler


class ForegroundScheduler(Scheduler):
    """Its steps are placed and renewed like a worker's, so a worker that joins meanwhile leaves them alone."""

    def __init__(self, project: Project, fleet: FleetHost, only: int, wanted: Callable[[Step], bool]) -> None:
        super().__init__(project, only, wanted)
        self.fleet = fleet
        self._ours: dict[Key, Placement] = {}
        self._placed: dict[Key, Placement] = {}
        self._renewed_at, self._sure_at = 0.0, clock.now() + fleet.config.outage_grace

    def run(self, context: Context) -> Postponed | None:
        return run_placed_step(context, self.fleet, self._ours[context.task.id, context.step.key])

    def look(self) -> None:
        self._placed = self.fleet.placements.all()
        for key, context in self.running.items():
            if not self._ours[key].still_holds(self._placed):
                context.stop.set()
        if clock.monotonic() > self._renewed_at + self.fleet.config.heartbeat_interval:
            self._renewed_at = clock.monotonic()
            self.fleet.placements.renew(self.fleet.site, self.running)
        if self.project.daemon.find():  # The rest is the workers'.
            self.next_look, self.has_timers = None, False
        else:
            super().look()

    def _wait_for(self, task: Task, step: Step, limits: Limits) -> Wait | None:
        last = self._placed.get((task.id, step.key))
        if last and last.site != self.fleet.site and not last.parked:
            reason = "another host has the step, and keeps it until it has been silent for fleet.takeover"
            wait = Wait(Delay(waiting_for="worker", reason=reason))
            if last.silent_for < self.fleet.config.takeover:
                return wait
            if limits.now < self._sure_at:
                self._look_by(self._sure_at, timer=True)
                return wait
        return super()._wait_for(task, step, limits)

    def _start(self, task: Task, step: Step, limits: Limits) -> None:
        key, fleet = (task.id, step.key), self.fleet
        agent = agent_of(self._with_agents(limits.config), task, step) if step.is_paid else None
        self._ours[key] = fleet.placements.place(
            key, fleet.site, agent.harness if agent else None, fleet.config.takeover
        )
        super()._start(task, step, limits)
