"""Why a task that waits for an overlap must go on waiting. The scheduler makes one of these in each tick."""

from functools import cached_property

from orchestrator.core import overlap
from orchestrator.domain.tasks import Task
from orchestrator.domain.waiting import Delay
from orchestrator.store.listing import Listing

_NAMED = 25
"""Only this many are told which task is in the way. For the others, each merge would be one more event each."""


class OverlapWaits:
    def __init__(self, listing: Listing) -> None:
        self._listing, self._waiting = listing, 0

    @cached_property
    def planned(self) -> overlap.PlannedFiles:
        return overlap.PlannedFiles(self._listing.at_work())

    def delay(self, task: Task) -> Delay | None:
        found = self.planned.in_the_way_of(task)
        if found is None:
            return None
        self._waiting += 1
        return overlap.delay(task, found if self._waiting <= _NAMED else None)
