"""The machine's processes, from `ps`. The same options serve on macOS and on Linux."""

import contextlib
import os
import subprocess
from typing import NamedTuple

_COLUMNS = ("pid", "ppid", "stat", "lstart", "command")
_WORDS_IN_A_TIME = 5  # As in `Mon Jan  5 09:30:00 2026`.
_SETTINGS = {"PATH": os.defpath, "LC_ALL": "C", "TZ": "UTC0"}
_TIMEOUT_SECONDS = 20


class Process(NamedTuple):
    pid: int
    parent: int
    session: int
    started: str
    """An id is reused, but not within the second in which its last owner started."""
    words: bytes
    """Its arguments, and then its environment if that was asked for and can be read."""


def living_processes(*, with_environment: bool) -> list[Process]:
    """Raises OSError if `ps` is missing or fails."""
    # With no dash before it, `e` means the environment in Apple's ps too.
    argv = ["ps", "axeww" if with_environment else "axww", *(word for name in _COLUMNS for word in ("-o", f"{name}="))]
    try:
        listing = subprocess.check_output(argv, stdin=subprocess.DEVNULL, env=_SETTINGS, timeout=_TIMEOUT_SECONDS)
    except subprocess.SubprocessError as error:
        raise OSError(error) from None
    found = []
    for line in listing.split(b"\n"):  # Both escape a newline in an argument.
        with contextlib.suppress(ValueError, ProcessLookupError, PermissionError):
            pid, parent, state, *time, words = line.split(None, 3 + _WORDS_IN_A_TIME)
            # On Linux, a process whose first thread has exited shows as a zombie, with `l` while others run.
            if not state.startswith(b"Z") or b"l" in state:
                # Apple's ps has no column for the session's id.
                found.append(Process(int(pid), int(parent), os.getsid(int(pid)), b" ".join(time).decode(), words))
    return found
