"""Writes the runner's files. While the disk is full, output is held in memory so that a paid reply is not lost."""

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
    """A file, with a buffer for what could not be written yet."""

    def __init__(self, path: Path) -> None:
        self._file = path.open("wb", buffering=0)
        self._unwritten = bytearray()
        self.on_write: Callable[[], None] = lambda: None

    def add(self, data: bytes) -> None:
        self._unwritten += data
        with contextlib.suppress(OSError):  # The data stays in the buffer, and the final flush reports the error.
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


def retry_while_disk_full(write: Callable[[], None], seconds: float, stop_fd: int) -> None:
    """Gives up after `seconds`, or when the run is told to stop."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            return write()
        except OSError as error:
            if error.errno not in _FULL or time.monotonic() >= deadline:
                raise
            signal.signal(signal.SIGTERM, signal.SIG_DFL)  # The program has ended, so SIGTERM may simply kill us.
            if select.select([stop_fd], [], [], _RETRY_SECONDS)[0]:
                raise
