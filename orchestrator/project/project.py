"""One repository and its services. A step gets only those that it uses.

Each is made when it is first needed. Those that a look at the store does not need are also imported only then.
"""

from __future__ import annotations

import copy
import getpass
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from orchestrator.config.forge import ForgeConfig
from orchestrator.config.reload import LiveSettings
from orchestrator.config.roles import Roles
from orchestrator.config.settings import Config
from orchestrator.domain.errors import SetupError
from orchestrator.domain.subjects import SubjectId
from orchestrator.domain.tasks import Task
from orchestrator.project import paths
from orchestrator.project.config_source import BaseConfigSource
from orchestrator.project.daemon_status import DaemonStatus
from orchestrator.project.forge_connection import ForgeConnection
from orchestrator.project.host import Host
from orchestrator.project.limits import Limits
from orchestrator.project.provider_pauses import ProviderPauses
from orchestrator.workspace.repository import Repository

if TYPE_CHECKING:
    from orchestrator.domain.events import Event
    from orchestrator.forges.base import Forge
    from orchestrator.project.artifacts import Artifacts
    from orchestrator.project.dependencies import Dependencies
    from orchestrator.project.recorder import EventRecorder
    from orchestrator.project.secrets import Secrets
    from orchestrator.project.step_files import SubjectFiles
    from orchestrator.sandbox.backend import Sandbox
    from orchestrator.store.store import Store
    from orchestrator.workspace.private_git import PrivateGit
    from orchestrator.workspace.remotes import Remote


class Project:
    def __init__(self, folder: Path, find_host: Callable[[Repository, Path], Host]) -> None:
        """`bootstrap.open_project` is the usual way to make one."""
        self.repository = Repository.discover(folder)
        self.root = self.repository.root
        self.default_settings = self._new_settings(None)
        """Those of the base that a new task would get."""
        self.settings = self.default_settings
        self._other_settings: dict[str, LiveSettings] = {}
        self._find_host = find_host
        self._connection = ForgeConnection(self.repository)
        self.forge_passed_until: dict[str, float] = {}
        """For each base and config, until when the checks of the forge need not be made again."""
        self.once: str | None = None

    def acting_as(self, operator: str, once: str | None = None) -> Project:
        """The same project, with this name on every event. With `once`, only one is ever recorded."""
        other = copy.copy(self)
        other.host, other.private_git = self.host, self.private_git
        other.operator, other.once = operator, once
        return other

    @cached_property
    def state(self) -> Path:
        folder = paths.state_folder(self.repository)
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        return folder.resolve()

    @cached_property
    def host(self) -> Host:
        """Its settings are read once, so a change of them needs a restart."""
        return self._find_host(self.repository, self.state)

    @property
    def store(self) -> Store:
        return self.host.store

    @property
    def daemon(self) -> DaemonStatus:
        return self.host.daemon

    @cached_property
    def private_git(self) -> PrivateGit:
        from orchestrator.workspace.private_git import PrivateGit

        return PrivateGit(self.repository, self.state / "git")

    @cached_property
    def artifacts(self) -> Artifacts:
        from orchestrator.project.artifacts import Artifacts

        return Artifacts(self.store, self.secrets, self.root)

    @cached_property
    def recorder(self) -> EventRecorder:
        from orchestrator.project.recorder import EventRecorder

        return EventRecorder(self.host, self.artifacts)

    @property
    def provider_pauses(self) -> ProviderPauses:
        return ProviderPauses(self.host, self.config)

    @cached_property
    def operator(self) -> str:
        if identity := self.repository.identity:
            return "{} <{}>".format(*identity)
        try:
            return getpass.getuser()
        except (KeyError, OSError):
            return "operator"

    def config(self) -> Config:
        return self.settings.current().config

    def settings_for(self, base_branch: str) -> LiveSettings:
        """A task is judged by its own base's config and prompts, whatever is checked out now."""
        if self.settings.base() == base_branch:
            return self.settings
        if base_branch not in self._other_settings:
            self._other_settings[base_branch] = self._new_settings(base_branch)
        return self._other_settings[base_branch]

    def config_for(self, base_branch: str) -> Config:
        return self.settings_for(base_branch).current().config

    def base_branch(self, configured: str | None) -> str:
        """The base of a new task, given the config's `base` key."""
        return (None if configured else self.settings.default_base()) or self.repository.base_branch(configured)

    def for_base(self, base_branch: str) -> Project:
        """The same project, with that branch's settings in place of the usual ones."""
        other = copy.copy(self)
        other.settings = self.settings_for(base_branch)
        return other

    def use_base_of(self, task_id: int) -> None:
        """For a command that works on one task, so that the limits and the forge are its base's too."""
        self.settings = self.settings_for(self.store.task(task_id).base_branch)

    def _new_settings(self, base_branch: str | None) -> LiveSettings:
        return LiveSettings(BaseConfigSource(self.repository, lambda: paths.config_exports(self.state), base_branch))

    def with_agents(self, config: Config) -> Config:
        """With a harness for every role, from those of this machine or of the fleet."""
        from orchestrator.harnesses.installed import with_detected_agents

        return with_detected_agents(config, self.settings, self.host.harnesses())

    @property
    def roles(self) -> Roles:
        return self.settings.current().roles

    def limits(self, *, unattended: bool = False, now: float | None = None) -> Limits:
        disks = (self.state, self.repository.git_dir)
        return Limits(self.config, self.host, self.provider_pauses, disks, unattended=unattended, now=now)

    def secrets(self, config: Config | None = None) -> Secrets:
        from orchestrator.project.secrets import Secrets

        try:
            config = config or self.config()
            return Secrets.known(config, *self.forge_tokens())
        except SetupError:  # A broken config must not keep a task from being cancelled.
            return Secrets.known(Config(), *self.forge_tokens())

    def forge_tokens(self) -> tuple[str, ...]:
        return self._connection.tokens

    def forge(self, config: ForgeConfig | None = None) -> Forge:
        return self._connection.to(config or self.forge_config())

    def forge_config(self) -> ForgeConfig:
        if (config := self.config().forge) is None:
            raise SetupError("no_forge", "This needs a forge. Add a [forge] table to agent-flow.toml.")
        return config

    def remote(self, config: ForgeConfig | None = None) -> Remote:
        from orchestrator.workspace.remotes import Remote

        forge = self.forge(config)
        return Remote(self.repository, forge.git_url, forge.client.token, forge.find_git_url)

    def sandbox(self, config: Config) -> Sandbox:
        from orchestrator.sandbox.backends import open_sandbox

        return open_sandbox(config.sandbox, self.repository, self.state.parent)

    def folder(self, subject_id: SubjectId) -> Path:
        return paths.subject_folder(self.state, subject_id)

    def files(self, subject_id: SubjectId) -> SubjectFiles:
        from orchestrator.project.step_files import SubjectFiles

        return SubjectFiles(self.folder(subject_id))

    def driver_lock(self, subject_id: SubjectId) -> Path:
        return paths.driver_lock(self.state, subject_id)

    @property
    def dependencies(self) -> Dependencies:
        from orchestrator.project.dependencies import Dependencies

        return Dependencies(self.store, self.recorder)

    def advance(self, task_id: int, event: Event, *, once: str | None = None) -> Task:
        return self.recorder.advance(task_id, event, once=once or self.once)
