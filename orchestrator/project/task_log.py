"""A task's log of what its steps are doing, for the terminal now and for `logs` later."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Literal, Protocol

from pydantic import ValidationError

from orchestrator.domain.model import Model
from orchestrator.domain.runs import Usage
from orchestrator.workspace.files import open_to_append

Kind = Literal["begins", "says", "tool", "notice", "output", "ends"]
_TAIL_BYTES = 256 * 1024


class LogEntry(Model):
    at: float
    round: int
    who: str
    kind: Kind
    text: str
    usage: Usage
    """The task's, so far."""


class TaskLog(Protocol):
    position: int
    """How far it has been read."""

    def append(self, entry: LogEntry) -> None: ...
    @property
    def size(self) -> int: ...
    def last(self, count: int) -> list[LogEntry]: ...
    def unread(self) -> Iterator[LogEntry]: ...
    def follow(self, going_on: Callable[[], bool]) -> Iterator[LogEntry]: ...


class FileTaskLog(TaskLog):
    def __init__(self, path: Path) -> None:
        self.path = path
        self.position = 0

    def append(self, entry: LogEntry) -> None:
        with open_to_append(self.path) as file:
            file.write(entry.model_dump_json().encode() + b"\n")

    @property
    def size(self) -> int:
        return self.path.stat().st_size if self.path.exists() else 0

    def last(self, count: int) -> list[LogEntry]:
        """It reads only the end of the file. A line that this cuts in two is passed over."""
        self.position = max(self.size - _TAIL_BYTES, 0)
        return list(self.unread())[-count:]

    def unread(self) -> Iterator[LogEntry]:
        if not self.path.exists():
            return
        with self.path.open("rb") as file:
            file.seek(self.position)
            for line in file:
                if not line.endswith(b"\n"):
                    return
                self.position += len(line)
                try:
                    yield LogEntry.model_validate_json(line)
                except ValidationError:  # A line that a crash or a full disk cut short.
                    continue

    def follow(self, going_on: Callable[[], bool]) -> Iterator[LogEntry]:
        import watchfiles

        yield from self.unread()
        if going_on():
            self.path.parent.mkdir(parents=True, exist_ok=True)
            for _ in watchfiles.watch(self.path.parent, recursive=False, rust_timeout=500, yield_on_timeout=True):
                yield from self.unread()
                if not going_on():
                    break
        yield from self.unread()
