"""A fleet's workers, as `status` and the console list them."""

from dataclasses import dataclass
from typing import Literal

from orchestrator.project.project import Project


@dataclass(frozen=True)
class WorkerView:
    name: str
    host: str
    pid: int
    state: Literal["present", "silent", "lost"]
    """A silent one keeps its steps. It is lost after `fleet.takeover`."""
    silent_for: float
    leads: bool
    harnesses: tuple[str, ...]
    slots: int
    tasks: tuple[int, ...]
    """Those of which it has a step running."""
    problem: str | None

    @property
    def summary(self) -> str:
        state = "" if self.state == "present" else f"{self.state}, last heard {self.silent_for:.0f} s ago"
        work = f"on task {', '.join(map(str, self.tasks))}" if self.tasks else "idle" * (not state)
        able = f"{self.slots} slots, {', '.join(self.harnesses) or 'no harness'}"
        return "; ".join(filter(None, (state, work, "leads" * self.leads, able, self.problem)))


def workers(project: Project) -> list[WorkerView]:
    if (fleet := project.fleet) is None:
        return []
    running = [placement for placement in fleet.placements.all().values() if not placement.parked]
    return [
        WorkerView(
            name=worker.card.name,
            host=worker.card.daemon.host,
            pid=worker.card.daemon.pid,
            state="present" if worker.is_present else "silent" if worker.silent_for < fleet.config.takeover else "lost",
            silent_for=round(worker.silent_for, 1),
            leads=worker.leads,
            harnesses=worker.card.harnesses,
            slots=worker.card.slots,
            tasks=tuple(sorted({placement.task_id for placement in running if placement.site == worker.site})),
            problem=worker.card.problem or worker.card.daemon.config_problem,
        )
        for worker in sorted(fleet.workers(), key=lambda worker: worker.card.name)
    ]
