"""Everything at a glance: the tasks, the daemon, pauses and today's spending."""

from dataclasses import dataclass

from orchestrator.actions.outlook import Outlook
from orchestrator.actions.presence import Daemon
from orchestrator.actions.project import Project
from orchestrator.actions.views import Json, task_view
from orchestrator.domain.runs import Pause, Usage
from orchestrator.domain.tasks import Task


@dataclass(frozen=True)
class Overview:
    tasks: list[Task]
    daemon: Daemon | None
    pauses: list[Pause]
    today: Usage

    def as_json(self) -> Json:
        today = self.today
        return {
            "tasks": [task_view(task) for task in self.tasks],
            "daemon": self.daemon and self.daemon.model_dump(exclude={"base"}),
            "pauses": [pause.model_dump() for pause in self.pauses],
            "today": {"tokens": today.tokens, "cost_usd": today.cost_usd, "known_cost_usd": today.known_cost_usd},
        }


def overview(project: Project) -> Overview:
    outlook = Outlook(project)
    return Overview(project.store.tasks(), project.daemon.find(), list(outlook.pauses.values()), outlook.today)
