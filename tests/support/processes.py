"""What Linux's /proc says about the processes that a test started."""

from contextlib import suppress
from pathlib import Path


def children(pid):
    found = []
    for listing in Path(f"/proc/{pid}/task").glob("*/children"):
        with suppress(FileNotFoundError, ProcessLookupError):  # The thread has just ended.
            found += map(int, listing.read_text().split())
    return found


def command_line(pid):
    """Empty once the process has ended."""
    try:
        return Path(f"/proc/{pid}/cmdline").read_bytes().replace(b"\0", b" ").decode(errors="replace")
    except (FileNotFoundError, ProcessLookupError):
        return ""


def thread_count(pid):
    return len(list(Path(f"/proc/{pid}/task").iterdir()))


def runner_of(daemon_pid):
    """The runner of a daemon's only running step: the one child of its forkserver that has started a program."""
    (forkserver,) = (pid for pid in children(daemon_pid) if "sandbox.runner" in command_line(pid))
    (runner,) = filter(children, children(forkserver))
    return runner
