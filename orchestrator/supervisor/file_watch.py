"""Wakes the daemon when the config, a prompt or the drop folder changes."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import structlog

from orchestrator import clock
from orchestrator.project.project import Project

log = structlog.get_logger()
_RETRY_SECONDS = 60


async def watch_files(project: Project, wake: Callable[[], None]) -> None:
    """Until it is cancelled. Folders come and go, so the watch starts again whenever the set of them changes."""
    import watchfiles

    while True:
        folders, is_new = _folders(project), True
        try:
            async for changes in watchfiles.awatch(
                *folders, recursive=False, step=100, rust_timeout=2000, yield_on_timeout=True
            ):
                if changes or is_new:  # A new watch has missed whatever happened while it started.
                    wake()
                is_new = False
                if _folders(project) != folders:
                    break
        except FileNotFoundError:
            await clock.sleep(1)
        except (OSError, RuntimeError) as error:
            log.warning("cannot watch for edits; they will be noticed within a minute", error=str(error))
            await clock.sleep(_RETRY_SECONDS)
        wake()


def _folders(project: Project) -> dict[Path, tuple[int, int]]:
    """One that is deleted and made again is no longer watched, so each comes with its identity."""
    found = {}
    ours = project.root / ".agent-flow"
    for folder in (project.root, *project.settings.folders(), ours, ours / "inbox"):
        with suppress(OSError):
            status = folder.stat()
            found[folder] = (status.st_ino, status.st_ctime_ns)
    return found
