"""Tasks that work on the same files: which they are, and which of them waits for the other.

A task waits only before its first round, and only for tasks that are past that point. Those never wait for an overlap
or for a queued task, and a fix of the base never waits at all. So no such wait is part of a circle.
"""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from orchestrator.core.transitions import Stale
from orchestrator.domain import events, states
from orchestrator.domain.plans import Overlap
from orchestrator.domain.tasks import Task
from orchestrator.domain.text import listing, one_line
from orchestrator.domain.waiting import Delay
from orchestrator.review.risk.paths import is_document, is_lockfile

MAX_SHOWN = 10
"""Tasks for each task, and files for each of those. A thousand tasks may all name one file."""
_NOTES = re.compile(
    r"(?i)(^|/)(readme|changelog|changes|history|news|release[-_]?notes|authors|contributors)(\.txt)?$"
    r"|(^|/)(changelog\.d|newsfragments|\.changeset)/"
)


def _planned(task: Task) -> set[str]:
    files = (task.plan.files or ()) if task.plan and task.plan.status == "planned" else ()
    return {posixpath.normpath(path) for path in files if not path.endswith("/")} - {"."}


def _planned_sources(task: Task) -> set[str]:
    return {path for path in _planned(task) if not (is_document(path) or is_lockfile(path) or _NOTES.search(path))}


def files_of(task: Task) -> set[str]:
    """Those that an open task's plan names or its change touches."""
    if task.is_closed:
        return set()
    changed = task.change.classification.files if task.change else ()
    return _planned(task) | {path for file in changed for path in (file.path, file.old_path) if path}


class TaskFiles(NamedTuple):
    """All that is needed of another task to tell whether it overlaps."""

    id: int
    base_branch: str
    waits_for_overlap: bool
    files: set[str]

    @classmethod
    def of(cls, task: Task) -> "TaskFiles":
        return cls(task.id, task.base_branch, task.waits_for_overlap, files_of(task))


def with_overlaps(tasks: Iterable[Task], others: Iterable[TaskFiles]) -> list[Task]:
    """The tasks, each with the `others` that it shares files with. Those that have begun work come first."""
    ranked = sorted(others, key=lambda other: (other.waits_for_overlap, other.id))
    files = [other.files for other in ranked]
    places: defaultdict[tuple[str, str], list[int]] = defaultdict(list)
    for place, other in enumerate(ranked):
        for path in files[place]:
            places[other.base_branch, path].append(place)

    def overlaps(task: Task) -> tuple[Overlap, ...]:
        own = files_of(task)
        near = {place for path in own for place in places[task.base_branch, path][: MAX_SHOWN + 1]}
        shown = [place for place in sorted(near) if ranked[place].id != task.id][:MAX_SHOWN]
        return tuple(_overlap(ranked[place], own & files[place]) for place in shown)

    return [task.but(overlaps=found) if (found := overlaps(task)) else task for task in tasks]


def _overlap(other: Task | TaskFiles, files: set[str]) -> Overlap:
    return Overlap(task=other.id, files=tuple(sorted(files)[:MAX_SHOWN]))


def may_have_to_wait(before: Task, after: Task) -> bool:
    """Whether its plan has just been accepted, and names source files."""
    was_planning = before.phase == "planning" or bool(before.escalation and before.escalation.kind == "plan_approval")
    is_exempt = after.fixes_base or after.starts_anyway
    return was_planning and after.phase == "implementing" and not is_exempt and bool(_planned_sources(after))


class PlannedFiles:
    """The source files that are named by the plans of the tasks at work."""

    def __init__(self, tasks: Iterable[Task]) -> None:
        self._tasks: dict[tuple[str, str], list[Task]] = {}
        for task in tasks:
            # One that a person has taken neither goes on by itself nor is in the inbox.
            if task.round and not task.waits_for_overlap and task.phase not in ("queued", "planning", "taken"):
                self.add(task)

    def add(self, task: Task) -> None:
        for path in _planned_sources(task):
            self._tasks.setdefault((task.base_branch, path), []).append(task)

    def in_the_way_of(self, task: Task) -> Overlap | None:
        own = _planned_sources(task)
        others = (other for path in own for other in self._tasks.get((task.base_branch, path), ()))
        first = min((other for other in others if other.id != task.id), key=lambda t: t.id, default=None)
        return _overlap(first, own & _planned_sources(first)) if first else None


def delay(task: Task, overlap: Overlap | None) -> Delay:
    """With no `overlap`, the words stay true whichever task is in the way."""
    files = listing(map(one_line, overlap.files)) if overlap else "some of its files"
    other = f"task {overlap.task}" if overlap else "another task"
    advice = f"`agent-flow schedule {task.id} --now` starts it anyway"
    return Delay(waiting_for="dependency", reason=f"{other} is also to change {files}; {advice}")


def wait(task: Task, event: events.OverlapFound) -> Task:
    if task.change:
        raise Stale(f"task {task.id} has begun its work")
    return task.but(state=states.Implementing(waits_for_overlap=True), delay=delay(task, event.overlap))


def go_on(task: Task, event: events.Event) -> Task:
    if not task.waits_for_overlap:
        raise Stale(f"task {task.id} is not waiting for an overlap to end")
    return task.but(state=states.Implementing(), delay=None)
