"""What this clone shares with the rest of its fleet."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from orchestrator.config.fleet import FleetConfig
from orchestrator.domain.errors import Refused
from orchestrator.domain.model import Model
from orchestrator.domain.tasks import Task
from orchestrator.fleet.logs import Logs
from orchestrator.fleet.placements import Placements
from orchestrator.fleet.shared_remote import SharedRemote
from orchestrator.fleet.workers import WorkerTable
from orchestrator.project.daemon_status import DaemonInfo, DaemonStatus
from orchestrator.store.database import StoreError
from orchestrator.workspace.task_refs import TaskRefs

if TYPE_CHECKING:
    from orchestrator.fleet.postgres import Postgres


class WorkerInfo(Model):
    """What a worker says of itself."""

    name: str
    harnesses: tuple[str, ...]
    slots: int
    daemon: DaemonInfo
    problem: str | None = None
    """Why it takes no paid step."""


@dataclass(frozen=True)
class Worker:
    site: str
    card: WorkerInfo
    silent_for: float
    is_present: bool
    leads: bool


class Fleet:
    def __init__(self, config: FleetConfig, database: Postgres, hub: SharedRemote) -> None:
        self.config, self.database, self.hub, self.site = config, database, hub, hub.repository.id
        self.roster, self.placements, self.logs = WorkerTable(database), Placements(database), Logs(database)

    def workers(self) -> list[Worker]:
        return [
            Worker(m.site, WorkerInfo.model_validate_json(m.card), m.silent_for, is_present, m.leads and is_present)
            for m in self.roster.members()
            for is_present in [m.silent_for < self.config.silence]
        ]

    def harnesses(self) -> set[str]:
        """A worker that is being restarted still counts, so that a round's agents do not depend on the moment."""
        living = (worker for worker in self.workers() if worker.silent_for < self.config.takeover)
        return {name for worker in living for name in worker.card.harnesses}

    def ring(self, news: str = "") -> None:
        with suppress(StoreError):  # Workers also look by themselves, at each beat.
            self.database.ring(news)

    def share(self, task_id: int, label: str, commit: str) -> None:
        """The ref is new for each commit, so whoever pushes late overwrites nothing."""
        self.hub.push({self.hub.ref(f"task-{task_id}/{label}-{commit[:12]}"): commit})

    def gather(self, task: Task, *more: str | None) -> None:
        """Fetch the commits that the task names, if any is not here."""
        hands, panel = task.hands.work if task.hands else None, task.panel
        named = (task.head, hands and hands.commit, panel and panel.head, panel and panel.since, *more)
        on_base = (task.red_base and task.red_base.commit, task.merged)
        if self.hub.lacks([commit for commit in named if isinstance(commit, str)]):
            everything = self.hub.ref(f"task-{task.id}/*")
            self.hub.fetch(everything, everything)
        if self.hub.lacks([commit for commit in on_base if isinstance(commit, str)]):
            self.hub.tip(task.base_branch)

    def check_out(self, task: Task) -> None:
        """For a person here: the commits, and the task's branch."""
        self.gather(task)
        repository = self.hub.repository
        refs = TaskRefs(repository, task)
        if task.head and repository.resolve(f"refs/heads/{task.branch}") != task.head and not refs.added_by_hand():
            refs.publish(task.head)

    def refuse_commits_by_hand(self, task: Task) -> None:
        """No other host can see them, so they would be passed over in silence."""
        self.gather(task)
        if task.head and TaskRefs(self.hub.repository, task).added_by_hand():
            raise Refused(
                "commits_by_hand",
                f"{task.branch} has commits that only this clone knows of. Bring them in with `agent-flow take "
                f"{task.id}` and `handback`, or drop them with `git branch -f {task.branch} {task.head[:12]}`.",
            )


class FleetDaemonStatus(DaemonStatus):
    """To a command, the workers together are the daemon."""

    def __init__(self, state: Path, fleet: Fleet) -> None:
        super().__init__(state)
        self.fleet = fleet

    def wake(self) -> None:
        self.fleet.ring()

    def find(self) -> DaemonInfo | None:
        own = self.here()
        present = [
            worker for worker in self.fleet.workers() if worker.is_present and (own or worker.site != self.fleet.site)
        ]
        cards = [*filter(None, [own]), *(worker.card.daemon for worker in present)]
        if not cards:
            return None
        problem = next((worker.card.daemon.forge_problem for worker in present if worker.leads), None)
        return next((card for card in cards if card.console), cards[0]).but(forge_problem=problem)
