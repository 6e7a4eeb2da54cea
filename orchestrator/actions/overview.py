"""Everything at a glance: the tasks, the daemon, pauses, today's spending and unsent notifications."""

from dataclasses import asdict, dataclass

from orchestrator.actions.outlook import Outlook
from orchestrator.actions.presence import Daemon
from orchestrator.actions.project import Project
from orchestrator.actions.views import Json, task_view
from orchestrator.domain.runs import Pause, Usage
from orchestrator.domain.tasks import Task
from orchestrator.store.outbox import Trouble
from orchestrator.store.waits import Waiting


@dataclass(frozen=True)
class Overview:
    tasks: list[Task]
    daemon: Daemon | None
    pauses: list[Pause]
    today: Usage
    undelivered: list[Trouble]

    def as_json(self) -> Json:
        today = self.today
        return {
            "tasks": [task_view(task) for task in self.tasks],
            "daemon": self.daemon and self.daemon.model_dump(exclude={"base", "has_forge"}),
            "pauses": [pause.model_dump() for pause in self.pauses],
            "today": {"tokens": today.tokens, "cost_usd": today.cost_usd, "known_cost_usd": today.known_cost_usd},
            "undelivered": [asdict(trouble) for trouble in self.undelivered],
        }


def overview(project: Project, tasks: list[Task] | None = None) -> Overview:
    """With these tasks, or else with all."""
    outlook, store = Outlook(project), project.store
    shown = store.tasks() if tasks is None else tasks
    return Overview(shown, project.daemon.find(), list(outlook.pauses.values()), outlook.today, store.outbox.troubles())


def waiting_view(waiting: Waiting) -> Json:
    return task_view(waiting.task) | {"need": waiting.need, "waiting_since": waiting.since}
