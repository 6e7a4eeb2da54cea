"""Reloads the config and prompts when their files change. After an invalid edit, the last valid ones stay in use."""

import math
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from orchestrator import clock
from orchestrator.config.files import stamps
from orchestrator.config.loading import FILE_NAME, load_config, machine_file
from orchestrator.config.roles import FOLDER, PARTS, Roles, prompt_files
from orchestrator.config.settings import Config
from orchestrator.domain.errors import SetupError
from orchestrator.logs import log

_SETTLE_SECONDS = 0.1
_ASK_AGAIN_SECONDS = 30
UNTRUSTED_CONFIG = "config_of_a_task"


@dataclass(frozen=True)
class Settings:
    config: Config
    roles: Roles


class ConfigSource(Protocol):
    """Where the config and prompts are read from."""

    @property
    def base(self) -> str | None:
        """The branch that they belong to, if any."""

    @property
    def named_base(self) -> str | None:
        """The same, if a `base` key chose it. That key may be in another branch's config than the one that is read."""

    @property
    def default_base(self) -> str | None:
        """The same, if a new task may be given it."""

    @property
    def problem(self) -> str | None:
        """Something about the choice of folder that the operator should be warned of."""

    def folder(self) -> Path:
        """It is called at every read of the config, so it must be quick."""

    def file(self, path: str | Path) -> Path:
        """Where a path in the config leads, as of the last call of `folder`."""

    def wait_for_git(self) -> None:
        """Wait until git has finished changing the files, as during a switch of branches."""

    def check_trusted(self) -> None:
        """Raise SetupError, with the code UNTRUSTED_CONFIG, if a task wrote these settings and not the operator."""


@dataclass(frozen=True)
class FixedFolder:
    path: Path
    base = named_base = default_base = problem = None

    def folder(self) -> Path:
        return self.path

    def file(self, path: str | Path) -> Path:
        return self.path / path

    def wait_for_git(self) -> None:
        pass

    def check_trusted(self) -> None:
        pass


class LiveSettings:
    folder: Path
    """Where they were last looked for."""

    def __init__(self, source: ConfigSource) -> None:
        self.source = source
        self._named_base: str | None = None
        self.extra_check: Callable[[Config], object] = lambda config: None
        """A further check that an edit must pass. It raises SetupError."""
        self.problem: str | None = None
        """Why the latest edit is not in use."""
        self._machine_file = machine_file()
        self._last_valid: Settings | None = None
        self._seen: dict[Path, tuple[int, int, int]] = {}
        self._in_use: set[str] = set()
        """The names of the config files that the settings in use came from."""
        self._ask_again_at = math.inf
        """When to recheck untrusted settings. Merging their task makes them trusted without changing any file."""
        self._lock = threading.RLock()
        """`extra_check` runs under it, and may look up a path in the config."""

    def current(self) -> Settings:
        with self._lock:
            if self._last_valid is None:
                self._seen = self._fingerprint()
                self._use(self._load())
            elif self._may_have_changed() and (settings := self._reloaded()):
                self._use(settings)
            assert self._last_valid
            return self._last_valid

    def _may_have_changed(self) -> bool:
        has_changed = self._fingerprint() != self._seen or self.source.named_base != self._named_base
        return has_changed or clock.monotonic() >= self._ask_again_at

    def _use(self, settings: Settings) -> None:
        self._last_valid = settings
        self._in_use = {file.name for file in self._files() if file in self._seen}

    def _files(self) -> tuple[Path, Path]:
        return self.folder / FILE_NAME, self._machine_file

    def _reloaded(self) -> Settings | None:
        # Wait until the files stop changing. An editor empties a file before it writes it, and an empty config would be
        # valid and have no gates.
        while (seen := self._fingerprint()) != self._seen:
            self._seen = seen
            self.source.wait_for_git()
            time.sleep(_SETTLE_SECONDS)
        self._ask_again_at = math.inf
        try:
            settings = self._load()
            self.extra_check(settings.config)
        except SetupError as error:
            if error.message != self.problem:
                log.error("config not reloaded; keeping the last good one", problem=error.message)
            if error.code == UNTRUSTED_CONFIG:
                self._ask_again_at = clock.monotonic() + _ASK_AGAIN_SECONDS
            self.problem = error.message
            return None
        self.problem = None
        log.info("config reloaded")
        return settings

    def _load(self) -> Settings:
        self._named_base = self.source.named_base
        # A switch to an older branch may take the file away, and the budgets and gates must not go with it.
        if gone := [file for file in self._files() if file.name in self._in_use and file not in self._seen]:
            raise SetupError("invalid_config", f"{min(gone)} is gone. To go on without it, start agent-flow again.")
        self.source.check_trusted()
        if problem := self.source.problem:
            log.warning("config not used", problem=problem)
        config = load_config(self.folder)
        if self._named_base:
            config = config.but(base=self._named_base)
        if "gates" not in config.model_fields_set and not (self.folder / FILE_NAME).exists():
            from orchestrator.config.detection.project import default_gates

            config = config.but(gates=default_gates(self.folder))
        return Settings(config, Roles(self.folder))

    def _fingerprint(self) -> dict[Path, tuple[int, int, int]]:
        self.folder = self.source.folder()
        return stamps((*self._files(), *prompt_files(self.folder / FOLDER).values()))

    def base(self) -> str | None:
        """The branch that the settings belong to now, if any."""
        with self._lock:
            self.source.folder()
            return self.source.base

    def default_base(self) -> str | None:
        with self._lock:
            self.source.folder()
            return self.source.default_base

    def __truediv__(self, path: str | Path) -> Path:
        """Where a path in the config leads. To `harnesses.installed`, these settings are so a folder."""
        with self._lock:
            self.source.folder()
            return self.source.file(path)

    def folders(self) -> list[Path]:
        """The existing folders to watch for edits."""
        wanted = (self.folder, *(self.folder / FOLDER / part for part in PARTS), machine_file().parent)
        return [folder for folder in wanted if folder.is_dir()]
