"""The host of a clone that belongs to a fleet: a shared store, a shared remote, and the workers."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from orchestrator.config.fleet import FleetConfig
from orchestrator.config.settings import Config
from orchestrator.domain.errors import SetupError, StoreError
from orchestrator.domain.model import Model
from orchestrator.domain.subjects import SubjectId
from orchestrator.domain.tasks import Task
from orchestrator.fleet.doctor import examine_fleet
from orchestrator.fleet.join import Membership, connect, pair
from orchestrator.fleet.logs import Logs
from orchestrator.fleet.outputs import copy_outputs
from orchestrator.fleet.placements import Placements
from orchestrator.fleet.shared_remote import SharedRemote
from orchestrator.fleet.task_log import SharedTaskLog
from orchestrator.fleet.workers import WorkerTable
from orchestrator.machine.machine import Machine
from orchestrator.project import paths
from orchestrator.project.daemon_status import DaemonInfo, DaemonStatus
from orchestrator.project.doctor_check import DoctorCheck
from orchestrator.project.host import WorkerView
from orchestrator.project.task_log import TaskLog
from orchestrator.store.store import Store
from orchestrator.workspace.files import is_locked
from orchestrator.workspace.repository import Repository
from orchestrator.workspace.task_refs import TaskRefs

if TYPE_CHECKING:
    from orchestrator.fleet.postgres import Postgres

POLL_NOW = "hurry"
"""Sent to all workers, to have the leader poll the forge now."""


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
    info: WorkerInfo
    silent_for: float
    is_present: bool
    leads: bool


class FleetHost:
    is_shared = True

    def __init__(self, config: FleetConfig, database: Postgres, remote: SharedRemote, state: Path) -> None:
        self.config, self.database, self.remote, self.state = config, database, remote, state
        self.site, self.id = remote.repository.id, remote.fleet_id
        self.store, self.daemon = Store(database), FleetDaemonStatus(state, self)
        self.reader, self.machine = self.store.reader, Machine(state)
        self.worker_table, self.placements, self.logs = WorkerTable(database), Placements(database), Logs(database)

    @classmethod
    def join(cls, wanted: Membership, repository: Repository, state: Path) -> FleetHost:
        own = paths.own_store(state)
        if own.exists() and not Store(own).is_empty():
            advice = f"`agent-flow store move` takes them there. To leave them behind, rename {own}."
            raise SetupError("store_not_moved", f"store.url is set, but this clone has tasks of its own. {advice}")
        database = connect(wanted.url)
        return cls(wanted.config, database, pair(wanted, database, repository, state), state)

    def task_log(self, subject_id: SubjectId) -> TaskLog:
        assert isinstance(subject_id, int), "a standalone review runs on a host of its own"
        return SharedTaskLog(self.logs, subject_id)

    def raw_output(self, task_id: int) -> Path:
        return copy_outputs(self.logs, task_id, paths.subject_folder(self.state, task_id) / "outputs")

    def expire_logs(self, closed_before: float) -> list[int]:
        return self.logs.expire(closed_before)

    def lock(self, name: str, seconds: int) -> AbstractContextManager[object]:
        return self.database.holding(name, seconds)

    def check_lease(self) -> None:
        with self.database.writing():  # Every write of a placed step begins with that check.
            pass

    def is_running(self, task_id: int) -> bool:
        is_placed = any(each.task_id == task_id and not each.parked for each in self.placements.all().values())
        return is_placed or is_locked(paths.driver_lock(self.state, task_id))

    def localize(self, frozen: Config, own: Callable[[], Config]) -> Config:
        """These tables name paths, and another host may have frozen them."""
        return frozen.but(harnesses=own().harnesses, mcp=own().mcp, sandbox=own().sandbox)

    def doctor_checks(self, base: str | None, config_folder: Path) -> Iterable[DoctorCheck]:
        present = sum(worker.is_present for worker in self.members())
        return examine_fleet(self.database.name, self.remote, present, base, config_folder)

    def base_tip(self, branch: str) -> str:
        return self.remote.tip(branch)

    def workers(self) -> list[WorkerView]:
        running = [placement for placement in self.placements.all().values() if not placement.parked]
        return [
            WorkerView(
                name=worker.info.name,
                host=worker.info.daemon.host,
                pid=worker.info.daemon.pid,
                state="present" if worker.is_present else "silent" if self._is_alive(worker) else "lost",
                silent_for=round(worker.silent_for, 1),
                leads=worker.leads,
                harnesses=worker.info.harnesses,
                slots=worker.info.slots,
                tasks=tuple(sorted({placement.task_id for placement in running if placement.site == worker.site})),
                problem=worker.info.problem or worker.info.daemon.config_problem,
            )
            for worker in sorted(self.members(), key=lambda worker: worker.info.name)
        ]

    def _is_alive(self, worker: Worker) -> bool:
        return worker.silent_for < self.config.takeover

    def members(self) -> list[Worker]:
        return [
            Worker(m.site, WorkerInfo.model_validate_json(m.info), m.silent_for, is_present, m.leads and is_present)
            for m in self.worker_table.members()
            for is_present in [m.silent_for < self.config.stale_after]
        ]

    def harnesses(self) -> set[str]:
        """A worker that is being restarted still counts, so that a round's agents do not depend on the moment."""
        return {name for worker in filter(self._is_alive, self.members()) for name in worker.info.harnesses}

    def notify_workers(self, payload: str = "") -> None:
        with suppress(StoreError):  # Workers also tick by themselves, at each heartbeat.
            self.database.notify(payload)

    def share_commit(self, task_id: int, label: str, commit: str) -> None:
        """The ref is new for each commit, so whoever pushes late overwrites nothing."""
        self.remote.push({self.remote.ref(f"task-{task_id}/{label}-{commit[:12]}"): commit})

    def fetch_commits(self, task: Task, *more: str | None) -> None:
        """Fetch the commits that the task names, if any is not here."""
        if self.remote.lacks([*_own_commits(task), *filter(None, more)]):
            everything = self.remote.ref(f"task-{task.id}/*")
            self.remote.fetch(everything, everything)
        if self.remote.lacks(_base_commits(task)):
            self.remote.tip(task.base_branch)

    def lacks_commits(self, task: Task) -> bool:
        return self.remote.lacks([*_own_commits(task), *_base_commits(task)])

    def fetch_branch(self, task: Task) -> None:
        """For a person here: the commits, and the task's branch."""
        self.fetch_commits(task)
        refs = TaskRefs(self.remote.repository, task)
        refs.update_branch()
        refs.restore_kept()

    def has_unshared_commits(self, task: Task) -> bool:
        self.fetch_commits(task)
        return bool(task.head and TaskRefs(self.remote.repository, task).new_on_branch())


def _own_commits(task: Task) -> list[str]:
    handover, panel = task.takeover.work if task.takeover else None, task.panel
    named: tuple[object, ...] = (task.head, handover and handover.commit, panel and panel.head, panel and panel.since)
    named += (handover and handover.given, *(work.commit for work in task.kept))
    return [commit for commit in named if isinstance(commit, str)]


def _base_commits(task: Task) -> list[str]:
    return [commit for commit in (task.red_base and task.red_base.commit, task.landed_in) if isinstance(commit, str)]


class FleetDaemonStatus(DaemonStatus):
    """To a command, the workers together are the daemon."""

    def __init__(self, state: Path, fleet: FleetHost) -> None:
        super().__init__(state)
        self.fleet = fleet

    def wake(self) -> None:
        self.fleet.notify_workers()

    def request_poll(self) -> None:
        self.fleet.notify_workers(POLL_NOW)

    def find(self) -> DaemonInfo | None:
        own = self.local()
        present = [
            worker for worker in self.fleet.members() if worker.is_present and (own or worker.site != self.fleet.site)
        ]
        daemons = [*filter(None, [own]), *(worker.info.daemon for worker in present)]
        if not daemons:
            return None
        problem = next((worker.info.daemon.forge_problem for worker in present if worker.leads), None)
        return next((each for each in daemons if each.console), daemons[0]).but(forge_problem=problem)
