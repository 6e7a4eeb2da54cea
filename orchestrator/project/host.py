"""The host: what differs between one machine and a fleet, for code that should not have to know which it is on."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Protocol

from orchestrator.config.settings import Config
from orchestrator.domain.subjects import SubjectId
from orchestrator.domain.tasks import Task
from orchestrator.machine.machine import Machine
from orchestrator.project import paths
from orchestrator.project.daemon_status import DaemonStatus
from orchestrator.project.doctor_check import DoctorCheck
from orchestrator.project.task_log import FileTaskLog, TaskLog
from orchestrator.store.reader import StoreReader
from orchestrator.store.sqlite_reader import open_reader
from orchestrator.workspace.files import is_locked, locked
from orchestrator.workspace.repository import Repository

if TYPE_CHECKING:
    from orchestrator.store.store import Store


@dataclass(frozen=True)
class WorkerView:
    """One of a fleet's workers, as `status` and the console list it."""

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


class Host(Protocol):
    is_shared: bool
    """Whether other machines use the same store."""

    @property
    def id(self) -> str:
        """The same for all that share the store."""

    @property
    def store(self) -> Store: ...

    @property
    def reader(self) -> StoreReader:
        """The store's, without opening the whole of it if that can be avoided."""

    @property
    def daemon(self) -> DaemonStatus: ...

    @property
    def machine(self) -> Machine: ...

    def task_log(self, subject_id: SubjectId) -> TaskLog: ...

    def raw_output(self, task_id: int) -> Path:
        """A folder here with the prompts and output of the task's programs. It may not exist."""

    def expire_logs(self, closed_before: float) -> list[int]:
        """Remove the logs that are kept outside the state folder. Returns the tasks that lost theirs."""

    def lock(self, name: str, seconds: int) -> AbstractContextManager[object]:
        """Shuts out all that share the store. Whoever holds it for over `seconds` may lose it."""

    def check_lease(self) -> None:
        """Raises Stale if another machine has taken over the step that is calling."""

    def is_running(self, task_id: int) -> bool:
        """Whether any process is running one of the task's steps."""

    def workers(self) -> list[WorkerView]: ...

    def harnesses(self) -> Collection[str]:
        """Those that the workers offer. With none, this machine's own are detected."""

    def localize(self, frozen: Config, own: Callable[[], Config]) -> Config:
        """A round's frozen config, made fit for this machine, whose present config is `own`."""

    def doctor_checks(self, base: str | None, config_folder: Path) -> Iterable[DoctorCheck]: ...

    def base_tip(self, branch: str) -> str:
        """The newest commit of a base branch that is on no forge."""

    def fetch_commits(self, task: Task) -> None:
        """See that this clone has every commit that the task names."""

    def fetch_branch(self, task: Task) -> None:
        """The same, and bring the task's branch up to date, for a person to look at."""

    def share_commit(self, task_id: int, label: str, commit: str) -> None:
        """Make a commit of this clone's available wherever the task's next step may run."""

    def has_unshared_commits(self, task: Task) -> bool:
        """Whether the task's branch has commits that its next step could not see."""


class SingleHost:
    """One machine, where the store is a SQLite file and there is nothing to fetch or share."""

    is_shared = False

    def __init__(self, repository: Repository, state: Path, store: Store | None = None) -> None:
        self.repository, self.state, self._store = repository, state, store
        self.daemon, self.machine = DaemonStatus(state), Machine(state)

    @property
    def id(self) -> str:
        return self.repository.id

    @cached_property
    def store(self) -> Store:
        from orchestrator.store.store import Store

        self._store = self._store or Store(paths.own_store(self.state))
        return self._store

    @property
    def reader(self) -> StoreReader:
        return self._store.reader if self._store else self._light_reader or self.store.reader

    @cached_property
    def _light_reader(self) -> StoreReader | None:
        return open_reader(paths.own_store(self.state))

    def task_log(self, subject_id: SubjectId) -> TaskLog:
        return FileTaskLog(paths.task_log(self.state, subject_id))

    def raw_output(self, task_id: int) -> Path:
        return paths.subject_folder(self.state, task_id) / paths.STEPS

    def expire_logs(self, closed_before: float) -> list[int]:
        return []

    def lock(self, name: str, seconds: int) -> AbstractContextManager[object]:
        return locked(self.state / name)

    def check_lease(self) -> None:
        pass

    def is_running(self, task_id: int) -> bool:
        return is_locked(paths.driver_lock(self.state, task_id))

    def workers(self) -> list[WorkerView]:
        return []

    def harnesses(self) -> Collection[str]:
        return ()

    def localize(self, frozen: Config, own: Callable[[], Config]) -> Config:
        return frozen

    def doctor_checks(self, base: str | None, config_folder: Path) -> Iterable[DoctorCheck]:
        return ()

    def base_tip(self, branch: str) -> str:
        return self.repository.tip(branch)

    def fetch_commits(self, task: Task) -> None:
        pass

    def fetch_branch(self, task: Task) -> None:
        pass

    def share_commit(self, task_id: int, label: str, commit: str) -> None:
        pass

    def has_unshared_commits(self, task: Task) -> bool:
        return False
