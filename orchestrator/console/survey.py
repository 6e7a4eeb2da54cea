"""Reads all the repositories that a visitor may see, at once. One that is broken or slow holds up no other."""

import threading
import traceback
from collections.abc import Callable, Mapping
from concurrent.futures import Future, wait
from typing import TypeVar

from orchestrator.actions.all_repositories import Reading
from orchestrator.console.machine_listener import RepositoryConsole
from orchestrator.domain.access import Access
from orchestrator.domain.errors import FlowError, SetupError
from orchestrator.logs import log
from orchestrator.machine.repositories import Listed, listed
from orchestrator.project.machine_daemon import MachineDaemonStatus
from orchestrator.project.project import Project

T = TypeVar("T")
Served = Mapping[str, RepositoryConsole]
PATIENCE_SECONDS = 3


def visible(served: Served, access: Access) -> list[Listed]:
    """Everything that tells of several repositories begins here, so that a limited token learns of no other."""
    try:
        entries = listed()
    except FlowError:  # The daemon, too, goes on with those that it had.
        entries = [each.entry for each in list(served.values())]
    return [entry for entry in entries if access.reaches(entry.id)]


def not_served(entry: Listed) -> SetupError:
    return SetupError("not_served", MachineDaemonStatus().problems().get(entry.name) or "It is starting or stopping.")


def survey(served: Served, access: Access, read: Callable[[Listed, Project], T]) -> list[Reading[T]]:
    started = {entry: _start(served.get(entry.name), entry, read) for entry in visible(served, access)}
    wait(started.values(), PATIENCE_SECONDS)
    readings = []
    for entry, future in started.items():
        if future.done():
            readings.append(future.result())
            continue
        readings.append(_too_slow(entry))
        if console := served.get(entry.name):
            console.overdue = True
    return readings


def _start(
    console: RepositoryConsole | None, entry: Listed, read: Callable[[Listed, Project], T]
) -> Future[Reading[T]]:
    future = Future[Reading[T]]()
    if console is None or console.entry != entry:
        future.set_result(Reading(entry, error=not_served(entry)))
    elif console.overdue and console.being_read.locked():
        future.set_result(_too_slow(entry))
    else:  # Not a pool's thread, since one that hangs must not keep the process from ending.
        threading.Thread(target=lambda: future.set_result(_read(console, read)), daemon=True).start()
    return future


def _read(console: RepositoryConsole, read: Callable[[Listed, Project], T]) -> Reading[T]:
    entry = console.entry
    with console.being_read:
        console.overdue = False
        try:
            console.project.repository.require_in_place()  # The daemon notices a move only at its next look.
            return Reading(entry, read(entry, console.project))
        except FlowError as error:
            return Reading(entry, error=error)
        except Exception:  # noqa: BLE001
            log.error("cannot be read for the console", repository=entry.name, traceback=traceback.format_exc())
            return Reading(entry, error=SetupError("fault", "It cannot be read. The daemon's log has the reason."))


def _too_slow(entry: Listed) -> Reading[T]:
    return Reading(entry, error=SetupError("slow", f"It has not answered within {PATIENCE_SECONDS} s."))
