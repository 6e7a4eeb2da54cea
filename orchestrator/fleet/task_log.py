"""A task's log in a fleet, which is kept in the store so that every host can read it."""

import time
from collections.abc import Callable, Iterator

from orchestrator.fleet.logs import Logs
from orchestrator.project.task_log import LogEntry, TaskLog

_LOOK_AGAIN_SECONDS = 0.3


class SharedTaskLog(TaskLog):
    def __init__(self, logs: Logs, task_id: int) -> None:
        self.logs, self.task_id = logs, task_id
        self.position = 0

    def append(self, entry: LogEntry) -> None:
        self.logs.append(self.task_id, [entry.model_dump_json()])

    @property
    def size(self) -> int:
        return self.logs.length(self.task_id)

    def last(self, count: int) -> list[LogEntry]:
        self.position = max(self.size - count, 0)
        return list(self.unread())[-count:]

    def unread(self) -> Iterator[LogEntry]:
        for number, entry in self.logs.after(self.task_id, self.position):
            self.position = number
            yield LogEntry.model_validate_json(entry)

    def follow(self, going_on: Callable[[], bool]) -> Iterator[LogEntry]:
        while going_on():
            yield from self.unread()
            time.sleep(_LOOK_AGAIN_SECONDS)
        yield from self.unread()
