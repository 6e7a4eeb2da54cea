"""The merge queue of each base branch. Tasks land in order of approval, and only the first is repaired.

A repair is paid for, and the next merge could undo it. So a task that conflicts waits until it is first. One that
merges cleanly waits only for the merges ahead of it, and never for a repair or a person.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from orchestrator.core.transitions import checked_commit, enter
from orchestrator.domain import states
from orchestrator.domain.approvals import Approval
from orchestrator.domain.landing import QueuePlace, QueuePosition
from orchestrator.domain.runs import Pause
from orchestrator.domain.steps import MergeStep
from orchestrator.domain.tasks import Destination, Task


class Entry(NamedTuple):
    """All that the order depends on. Entries sort in the queue's order."""

    since: float
    task: int
    base: tuple[str, Destination]
    is_merging: bool
    has_begun: bool
    has_conflict: bool
    is_delayed: bool

    @classmethod
    def of(cls, task: Task) -> "Entry":
        # If another task landed while CI runs on this one's updated branch, it would be out of date again.
        is_updated = task.phase == "ci" and bool(task.approval and task.pull_request.update)
        awaits_ci = is_updated and not task.is_in_forge_queue
        return cls(
            since=task.queue_place.since if task.queue_place else 0.0,
            task=task.id,
            base=(task.base_branch, task.destination),
            is_merging=task.phase == "merging" or awaits_ci,
            has_begun=task.merge_has_begun,
            has_conflict=bool(task.waiting_conflicts),
            is_delayed=task.delay is not None or awaits_ci,
        )


def positions(entries: Iterable[Entry]) -> dict[int, QueuePosition]:
    queues: dict[tuple[str, Destination], list[Entry]] = defaultdict(list)
    for entry in sorted(entries):
        queues[entry.base].append(entry)
    return {task: position for queue in queues.values() for task, position in _positions_in(queue).items()}


def _positions_in(queue: list[Entry]) -> dict[int, QueuePosition]:
    found: dict[int, QueuePosition] = {}
    last_to_merge: Entry | None = None
    for number, entry in enumerate(queue, 1):
        position = QueuePosition(number=number)
        if entry.has_conflict and number > 1:
            position = position.but(waits_for=queue[number - 2].task, is_held_up=True)
        elif entry.is_merging:
            if last_to_merge and not entry.has_begun:
                position = position.but(waits_for=last_to_merge.task, is_held_up=last_to_merge.is_delayed)
            last_to_merge = entry
        found[entry.task] = position
    return found


def join(task: Task, approval: Approval, now: float) -> Task:
    """At the back, unless it has kept a place."""
    state = states.Merging(commit=checked_commit(task), approval=approval, has_begun=False)
    return enter(task.but(queue_place=task.queue_place or QueuePlace(since=now)), state, MergeStep(approval=approval))


def is_stopped_by(pause: Pause, task: Task, *, unattended: bool) -> bool:
    """For a pause of everything. What a person has approved since still lands, as does a `run` with no daemon."""
    assert task.approval is not None
    return pause.since >= task.approval.at or (unattended and task.approval.is_automatic)
