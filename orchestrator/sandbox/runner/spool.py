"""The runner's writes. A paid run's output is held in memory while the disk is full."""

import contextlib
import errno
import json
import os
import select
import signal
import time
from collections.abc import Callable, Mapping
from pathlib import Path

_FULL = (errno.ENOSPC, errno.EDQUOT)
_RETRY_SECONDS = 0.5


class Spool:
    """A file, and what it has had no room for yet."""

    def __init__(self, path: Path) -> None:
        self._file = path.open("wb", buffering=0)
        self._unwritten = bytearray()
        self.on_write: Callable[[], None] = lambda: None

    def add(self, data: bytes) -> None:
        self._unwritten += data
        with contextlib.suppress(OSError):  # The last flush meets it again.
            self.flush()

    def flush(self) -> None:
        while self._unwritten:
            del self._unwritten[: self._file.write(self._unwritten)]
            self.on_write()


def write_result(folder: Path, result: Mapping[str, object]) -> None:
    with (folder / "result.new").open("w") as file:
        json.dump(result, file)
        file.flush()
        os.fsync(file.fileno())
    (folder / "result.new").replace(folder / "result.json")


def once_there_is_room(write: Callable[[], None], seconds: float, stop_fd: int) -> None:
    deadline = time.monotonic() + seconds
    while True:
        try:
            return write()
        except OSError as error:
            if error.errno not in _FULL or time.monotonic() >= deadline:
                raise
            signal.signal(signal.SIGTERM, signal.SIG_DFL)  # The program has ended, so there is nothing to tidy.
            if select.select([stop_fd], [], [], _RETRY_SECONDS)[0]:
                raise
