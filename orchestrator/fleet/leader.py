"""The leader runs the scheduler for the whole fleet."""

from orchestrator.fleet.placer import FleetPlacer
from orchestrator.fleet.postponed import StoredPostponement
from orchestrator.supervisor.job import Job
from orchestrator.supervisor.scheduler import Scheduler


class Leader:
    """What is running is read from the placements, so a new leader goes on where the last one was."""

    def __init__(self, placer: FleetPlacer) -> None:
        self._placer, self.scheduler = placer, Scheduler(placer)

    def tick(self, *, may_take_over: bool) -> None:
        placer, scheduler = self._placer, self.scheduler
        placer.refresh(may_take_over=may_take_over)
        for key in scheduler.running.keys() - placer.live.keys():
            parked = placer.placed[key].parked if key in placer.placed else None
            postponement = StoredPostponement.model_validate_json(parked or "{}").restore()
            scheduler.ended(key, postponement)
            if postponement and not postponement.was_refused:
                placer.count_return(key)
        for key in placer.live.keys() - scheduler.running.keys():
            placement = placer.live[key]
            scheduler.running[key] = Job(placer.project.store.task(placement.task_id), placement.step)
        scheduler.tick()
