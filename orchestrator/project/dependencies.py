"""Reads how the tasks that a task comes after stand, and records what `core/dependencies.py` makes of that."""

from contextlib import suppress
from dataclasses import dataclass
from typing import cast

from orchestrator.core import dependencies
from orchestrator.core.state_machine import Stale, accepts
from orchestrator.domain.events import Delayed, DependencyCancelled
from orchestrator.domain.tasks import Task
from orchestrator.domain.waiting import Delay, Status
from orchestrator.project.recorder import EventRecorder
from orchestrator.store.store import Store


@dataclass(frozen=True)
class Dependencies:
    store: Store
    recorder: EventRecorder

    def check(self, task: Task) -> tuple[Task, Delay | None]:
        """The task, escalated if it comes after one that was cancelled, and why it may not start yet."""
        statuses = {number: cast(Status, found[0]) for number in task.after if (found := self.store.status(number))}
        if cancelled := dependencies.cancelled_among(statuses):
            whole = self.store.task(task.part_of) if task.part_of else None
            event = DependencyCancelled(tasks=dependencies.to_ask_about(cancelled, whole))
            if accepts(task, event):
                with suppress(Stale):  # Another process has asked, or the operator has acted.
                    task = self.recorder.advance(task.id, event)
        return task, dependencies.delay(task, statuses)

    def update(self, task: Task) -> Task:
        """Record what the task and its parts wait for. A supervisor would do so too, but none may be running."""
        if not task.waits_to_start:
            return task
        for part in task.parts:
            self.update(self.store.task(part))
        task, delay = self.check(task)
        if task.phase != "queued" or delay == task.delay or not (delay or task.waiting_for == "dependency"):
            return task
        try:
            return self.recorder.advance(task.id, Delayed(delay=delay))
        except Stale:
            return self.store.task(task.id)

    def update_dependants(self, task: Task) -> None:
        for other in self.store.listing.waiting_for_others():
            if task.id in other.after:
                self.update(self.store.task(other.id))
