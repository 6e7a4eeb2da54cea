"""`status --watch`: the most urgent tasks, drawn again whenever something changes."""

import time
from contextlib import nullcontext

from rich.console import Console

from orchestrator import clock
from orchestrator.actions.status import overview
from orchestrator.cli.output import say
from orchestrator.cli.render.status import print_overview
from orchestrator.project.project import Project

_POLL_SECONDS = 0.5
_BY_URGENCY = ("escalated", "in_review", "in_progress", "queued", "done", "cancelled")
_OTHER_LINES = 7
"""The lines of the screen that are not rows of tasks."""
_ROWS_IN_A_PIPE = 100


def watch_status(project: Project) -> None:
    """Until Ctrl-C. A terminal is redrawn; a pipe or a file gets each new state after the last."""
    console, shown = Console(), None
    is_screen = console.is_terminal and not console.is_dumb_terminal
    with console.screen() if is_screen else nullcontext():
        while True:
            now = (project.store.listing.version(), project.daemon.find(), console.size, clock.local_now().date())
            if now != shown:
                shown = now
                _show(project, console if is_screen else None)
            time.sleep(_POLL_SECONDS)


def _show(project: Project, screen: Console | None) -> None:
    listing = project.store.listing
    rows = max(screen.height - _OTHER_LINES - 3 * len(project.provider_pauses.all()), 3) if screen else _ROWS_IN_A_PIPE
    tasks = [task for status in _BY_URGENCY for task in listing.latest(status, rows)][:rows]
    now, hidden = overview(project, tasks), sum(listing.counts().values()) - len(tasks)
    if screen:
        screen.clear()
    print_overview(now)
    say((f"{hidden:,} more tasks are not shown. " if hidden else "") + f"Last change at {time.strftime('%H:%M:%S')}.\n")
