"""One repository and all that agent-flow keeps for it."""

from __future__ import annotations

import copy
import getpass
from contextlib import AbstractContextManager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import structlog

from orchestrator.config.forge import ForgeConfig
from orchestrator.config.loading import xdg_folder
from orchestrator.config.reload import LiveSettings
from orchestrator.config.roles import Roles
from orchestrator.config.settings import Config
from orchestrator.domain.errors import SetupError
from orchestrator.domain.events import AgentRan, Dismissed, Event, Reviewed, Started, StepFailed, Verified
from orchestrator.domain.tasks import Task
from orchestrator.fleet.join import connect, membership, pair
from orchestrator.harnesses.installed import with_detected_agents
from orchestrator.project.config_trust import OperatorsCheckout
from orchestrator.project.daemon_status import DaemonStatus
from orchestrator.project.forge_connection import ForgeConnection
from orchestrator.project.secrets import Secrets
from orchestrator.project.task_log import FileTaskLog, SharedTaskLog, TaskLog
from orchestrator.sandbox.backend import Sandbox, Unconfined
from orchestrator.sandbox.bubblewrap import Bubblewrap
from orchestrator.store.store import Store
from orchestrator.views.documents import dump, review_view
from orchestrator.workspace.files import is_locked, locked, plant, write_atomically
from orchestrator.workspace.private_git import PrivateGit
from orchestrator.workspace.remotes import Remote
from orchestrator.workspace.repository import Repository

if TYPE_CHECKING:
    from orchestrator.fleet.fleet import Fleet
    from orchestrator.forges.base import Forge

log = structlog.get_logger()


class Project:
    def __init__(self, folder: Path) -> None:
        self.repository = Repository.around(folder)
        self.root = self.repository.root
        self.settings = LiveSettings(self.root, OperatorsCheckout(self.repository))
        self._connection = ForgeConnection(self.repository)
        self._once: str | None = None

    def acting_as(self, operator: str, once: str | None = None) -> Project:
        """The same project, with this name on all that is done through it. With `once`, only one thing is, ever."""
        other = copy.copy(self)
        other.fleet, other.store, other.private_git = self.fleet, self.store, self.private_git
        other.operator, other._once = operator, once
        return other

    @cached_property
    def state(self) -> Path:
        folder = xdg_folder("XDG_STATE_HOME", ".local/state") / self.repository.id
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        return folder.resolve()

    @property
    def own_store(self) -> Path:
        return self.state / "store.sqlite"

    @cached_property
    def fleet(self) -> Fleet | None:
        """Its settings are read once, so a change of them needs a restart."""
        wanted = membership(self.root, self.state)
        if wanted is None:
            return None
        if self.own_store.exists() and not Store(self.own_store).is_empty():
            advice = f"`agent-flow store move` takes them there. To leave them behind, rename {self.own_store}."
            raise SetupError("store_not_moved", f"store.url is set, but this clone has tasks of its own. {advice}")
        from orchestrator.fleet.fleet import Fleet

        database = connect(wanted.url)
        return Fleet(wanted.config, database, pair(wanted, database, self.repository, self.state))

    @cached_property
    def store(self) -> Store:
        return Store(self.fleet.database if self.fleet else self.own_store)

    @cached_property
    def private_git(self) -> PrivateGit:
        return PrivateGit(self.repository, self.state / "git")

    @cached_property
    def operator(self) -> str:
        if identity := self.repository.identity:
            return "{} <{}>".format(*identity)
        try:
            return getpass.getuser()
        except (KeyError, OSError):
            return "operator"

    @cached_property
    def daemon(self) -> DaemonStatus:
        if self.fleet is None:
            return DaemonStatus(self.state)
        from orchestrator.fleet.fleet import FleetDaemonStatus

        return FleetDaemonStatus(self.state, self.fleet)

    def config(self) -> Config:
        return self.settings.current().config

    def with_agents(self, config: Config) -> Config:
        """With a harness for every role, from those of this machine or of the fleet."""
        return with_detected_agents(config, self.root, self.fleet.harnesses() if self.fleet else ())

    @property
    def roles(self) -> Roles:
        return self.settings.current().roles

    def secrets(self, config: Config | None = None) -> Secrets:
        try:
            return Secrets.known(config or self.config(), *self._connection.tokens)
        except SetupError:  # A broken config must not keep a task from being cancelled.
            return Secrets.known(Config())

    def forge(self, config: ForgeConfig | None = None) -> Forge:
        return self._connection.to(config or self.forge_config())

    def forge_config(self) -> ForgeConfig:
        if (config := self.config().forge) is None:
            raise SetupError("no_forge", "This needs a forge. Add a [forge] table to agent-flow.toml.")
        return config

    def remote(self, config: ForgeConfig | None = None) -> Remote:
        forge = self.forge(config)
        return Remote(self.repository, forge.address.git_url, forge.client.token)

    def sandbox(self, config: Config) -> Sandbox:
        if config.sandbox.backend == "none":
            return Unconfined()
        return Bubblewrap(config.sandbox, self.repository.root, self.repository.object_folders, self.state.parent)

    def folder(self, task_id: int) -> Path:
        return self.state / ("tasks" if task_id >= 0 else "reviews") / str(abs(task_id))

    def driver_lock(self, task_id: int) -> Path:
        """Held by whichever process is running the task's steps."""
        return self.folder(task_id) / "driver.lock"

    def exclusively(self, lock: Path, seconds: int) -> AbstractContextManager[object]:
        """A lock in the state folder. In a fleet it binds every host, for `seconds` at most."""
        return self.fleet.database.holding(str(lock.relative_to(self.state)), seconds) if self.fleet else locked(lock)

    def task_log(self, task_id: int) -> TaskLog:
        if self.fleet:
            return SharedTaskLog(self.fleet.logs, task_id)
        return FileTaskLog(self.folder(task_id) / "journal.jsonl")

    def is_driven(self, task_id: int) -> bool:
        """Whether any process is running one of its steps."""
        placed = self.fleet.placements.all().values() if self.fleet else ()
        return any(p.task_id == task_id and not p.parked for p in placed) or is_locked(self.driver_lock(task_id))

    def fetch(self, task: Task) -> None:
        """In a fleet, another host may have made its commits."""
        if self.fleet:
            self.fleet.check_out(task)

    def advance(self, task_id: int, event: Event, *, attempt: int | None = None, once: str | None = None) -> Task:
        task = self.store.advance(task_id, event, attempt=attempt, once=once or self._once)
        log.debug("event", task=task_id, kind=type(event).__name__, actor=event.actor, phase=task.phase)
        judges = isinstance(event, Reviewed | Verified | StepFailed | Dismissed)
        if task.panel and all(seat.key in task.panel.answers for seat in task.panel.seats) and judges:
            self.keep_review(task)
        # On one machine, whoever records these is at work on the task, and looks again when that is over.
        if self.fleet or not isinstance(event, Started | AgentRan):
            self.daemon.wake()
        return task

    def keep_review(self, task: Task) -> None:
        """Save the latest review, unless the implementer has answered it since."""
        if task.panel and task.panel.head == task.head:
            self.keep(task.id, f"review-r{task.panel.round}.json", dump(review_view(task.panel, task.findings)))

    def keep(self, task_id: int, name: str, content: str | bytes) -> None:
        """Store an artifact, and copy it to where the operator can read it."""
        data = self.secrets().mask_bytes(content.encode() if isinstance(content, str) else content)
        self.store.put_artifact(task_id, name, data)
        self._copy_out(task_id, name, data)

    def artifacts(self, task_id: int) -> Path:
        return self.root / ".agent-flow" / "artifacts" / f"task-{task_id}"

    def restore_artifacts(self, task_id: int) -> None:
        """The copies are ignored files, which `git clean -x` removes. In a fleet, another host may have newer ones."""
        for name in self.store.artifact_names(task_id):
            if self.fleet or not (self.artifacts(task_id) / name).exists():
                self._copy_out(task_id, name, self.store.artifact(task_id, name) or b"")

    def own_folder(self) -> Path:
        """Our folder in the operator's checkout, which ignores itself."""
        ours = self.root / ".agent-flow"
        if ours.is_symlink():
            raise OSError(f"{ours} is a symlink")
        if not (ours / ".gitignore").exists():
            write_atomically(ours / ".gitignore", "*\n")
        return ours

    def _copy_out(self, task_id: int, name: str, data: bytes) -> None:
        try:
            ours = self.own_folder()
            plant(ours, str(self.artifacts(task_id).relative_to(ours) / name), data)
        except OSError as error:
            log.warning("artifact not copied; the store has it", task=task_id, name=name, error=str(error))
