"""The repository that a server works on, and what is checked before an agent may act on it."""

import threading
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from orchestrator.bootstrap import open_project
from orchestrator.config import loading, roles
from orchestrator.domain.errors import FlowError, Refused, SetupError
from orchestrator.project import paths
from orchestrator.project.project import Project
from orchestrator.workspace.repository import Repository

_SETTINGS = (loading.FILE_NAME, roles.FOLDER)


class Session:
    """It can be made in any folder, since a client that cannot start its server shows nobody why."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._lock = threading.Lock()
        self._project: Project | None = None
        self._settings_at_start: dict[Path, bytes] = {}
        with suppress(FlowError, OSError):
            self._settings_at_start = _settings(Repository.discover(folder))

    def project(self) -> Project:
        with self._lock:
            if self._project is None:
                project = open_project(self._folder)
                _require_known_state(project.repository)
                project.store  # noqa: B018  Opened under the lock, so that all calls share one.
                self._project = project
        self._project.repository.require_in_place()
        return self._project

    def project_for(self, client: str) -> Project:
        """For a call that records something, which is then logged as the agent's doing."""
        project = self.project()
        self._require_settings_of_operator(project.repository)
        return project.acting_as(f"mcp:{client} for {project.operator}")

    def _require_settings_of_operator(self, repository: Repository) -> None:
        """The config names programs to run, and this server is outside the sandbox in which the agent edits files."""
        before, now = self._settings_at_start, _settings(repository)
        if now == before:
            return
        is_removed = repository.root / loading.FILE_NAME in before.keys() - now.keys()  # Git may never have known it.
        if is_removed or repository.git(
            "status", "--porcelain", "--ignored", "--untracked-files=all", "--", *_SETTINGS
        ):
            raise Refused(
                "config_changed",
                f"{loading.FILE_NAME} or {roles.FOLDER}/ has changed since this server started, and is not committed. "
                "An agent may not choose the rules that judge it. Ask the user to look at the change, and then to "
                "commit it or restart this MCP server.",
            )


def _settings(repository: Repository) -> dict[Path, bytes]:
    files = [repository.root / loading.FILE_NAME, *(repository.root / roles.FOLDER).rglob("*")]
    return {file: sha256(file.read_bytes()).digest() for file in files if file.is_file()}


def _require_known_state(repository: Repository) -> None:
    """A client may not pass XDG_STATE_HOME on. Tasks would then go into a second store, which no daemon reads."""
    if repository.id_file.exists() and not (folder := paths.state_folder(repository)).is_dir():
        raise SetupError(
            "state_not_found",
            f"This repository has been used with agent-flow, but its state is not at {folder}. If you set "
            "XDG_STATE_HOME, have the MCP client pass it to this server. If the state was deleted, run "
            "`agent-flow status` once in a terminal.",
        )
