"""Everything at a glance: the tasks, the daemon, pauses, today's spending, unsent notifications and the disk."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING

from orchestrator.actions.showing import NO_SLOT, for_showing, waits_for_slot
from orchestrator.domain.errors import SetupError
from orchestrator.domain.runs import Pause, Usage
from orchestrator.domain.tasks import Task
from orchestrator.project.daemon_status import DaemonInfo
from orchestrator.project.host import WorkerView
from orchestrator.project.limits import Wait
from orchestrator.project.project import Project
from orchestrator.store.reader import FailingTarget
from orchestrator.views.documents import Json, task_json

if TYPE_CHECKING:
    from orchestrator.store.inbox import Waiting


@dataclass(frozen=True)
class Overview:
    tasks: list[Task]
    daemon: DaemonInfo | None
    pauses: list[Pause]
    today: Usage
    undelivered: list[FailingTarget]
    low_disk: str | None
    workers: list[WorkerView]
    budget_spent: str | None = None
    """Why no agent starts until tomorrow."""
    no_slot: str | None = None
    """Why tasks that are ready wait for their turn on this machine."""

    def as_json(self) -> Json:
        today = self.today
        return {
            "tasks": [task_json(task) for task in self.tasks],
            "daemon": self.daemon and self.daemon.model_dump(exclude={"base", "has_forge"}),
            "pauses": [pause.model_dump() for pause in self.pauses],
            "today": {"tokens": today.tokens, "cost_usd": today.cost_usd, "known_cost_usd": today.known_cost_usd},
            "undelivered": [asdict(trouble) for trouble in self.undelivered],
            "low_disk": self.low_disk,
            "budget_spent": self.budget_spent,
            "no_slot": self.no_slot,
            "workers": [asdict(worker) for worker in self.workers],
        }


def overview(project: Project, tasks: list[Task] | None = None) -> Overview:
    """With these tasks, or else with all."""
    limits, reader = project.limits(), project.host.reader
    shown = reader.tasks() if tasks is None else tasks
    shown = for_showing(project, shown, among=shown if tasks is None else None)
    return Overview(
        tasks=shown,
        daemon=project.daemon.find(),
        pauses=list(limits.pauses.values()),
        today=limits.today,
        undelivered=reader.failing_targets(),
        low_disk=_reason(lambda: limits.low_disk),
        budget_spent=_reason(lambda: limits.day_spent),
        no_slot=NO_SLOT.reason if waits_for_slot(project) else None,
        workers=project.host.workers(),
    )


def _reason(read: Callable[[], Wait | None]) -> str | None:
    try:
        return wait.delay.reason if (wait := read()) else None
    except SetupError:  # A broken config must not keep anybody from looking.
        return None


def waiting_json(waiting: "Waiting") -> Json:
    return task_json(waiting.task) | {"need": waiting.need, "waiting_since": waiting.since}
