"""Wakes a daemon when its config, a prompt or its drop folder changes."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import anyio
from anyio import to_thread

from orchestrator import clock
from orchestrator.domain.errors import FlowError
from orchestrator.logs import log
from orchestrator.project.project import Project

_RETRY_SECONDS = 60
_LOOK_AGAIN_MILLISECONDS = 2000
Folders = dict[Path, tuple[int, int]]
"""One that is deleted and made again is no longer watched, so each comes with its identity."""


class FileWatch:
    """One serves all the repositories of a process, since each watch has a thread that wakes ten times a second."""

    def __init__(self) -> None:
        self._wakes: dict[Project, Callable[[], None]] = {}
        self._watched: dict[Project, Folders] = {}
        self._joined = anyio.Event()

    @contextmanager
    def watching(self, project: Project, wake: Callable[[], None]) -> Iterator[None]:
        self._wakes[project] = wake
        self._joined.set()
        try:
            yield
        finally:
            del self._wakes[project]

    async def run(self) -> None:
        """Until it is cancelled. Folders come and go, so the watch starts again whenever the set of them changes."""
        while True:
            self._joined = anyio.Event()
            earlier, self._watched = self._watched, await self._folders()
            try:
                await (self._watch(earlier) if any(self._watched.values()) else self._joined.wait())
            except FileNotFoundError:
                await clock.sleep(1)
            except (OSError, RuntimeError) as error:
                log.warning("cannot watch for edits; they will be noticed within a minute", error=str(error))
                await clock.sleep(_RETRY_SECONDS)

    async def _watch(self, earlier: dict[Project, Folders]) -> None:
        import watchfiles

        watched, is_new = self._watched, True
        self._wake(project for project in watched if watched[project] != earlier.get(project))
        folders = {folder for each in watched.values() for folder in each}
        async for changes in watchfiles.awatch(
            *folders, recursive=False, step=100, rust_timeout=_LOOK_AGAIN_MILLISECONDS, yield_on_timeout=True
        ):
            changed = {folder for _, path in changes for folder in (Path(path), Path(path).parent)}
            # A new watch has missed whatever happened while it started.
            self._wake(project for project, own in watched.items() if is_new or not changed.isdisjoint(own))
            is_new = False
            if await self._folders() != watched:
                return

    def _wake(self, projects: Iterator[Project]) -> None:
        for project in self._wakes.keys() & projects:
            self._wakes[project]()

    async def _folders(self) -> dict[Project, Folders]:
        projects = list(self._wakes)
        return await to_thread.run_sync(lambda: {project: _folders(project) for project in projects})


def _folders(project: Project) -> Folders:
    found, ours = {}, project.root / ".agent-flow"
    settings: list[Path] = []
    with suppress(FlowError, OSError):
        settings = project.settings.folders()
    for folder in (project.root, *settings, ours, ours / "inbox"):
        with suppress(OSError):
            status = folder.stat()
            found[folder] = (status.st_ino, status.st_ctime_ns)
    return found
