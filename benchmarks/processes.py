"""What processes cost, as Linux counts it."""

import os
import re
import resource
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from orchestrator.sandbox.runner import linux


def cpu(work: Callable[[], object]) -> float:
    """The CPU-seconds of every process that `work` starts. Those that detach become our children, and count."""
    linux.adopt_orphans()
    before = _reap()
    work()
    return _reap() - before


def _reap() -> float:
    """Waits for every child to end, and returns the CPU-seconds of all the children so far."""
    with suppress(ChildProcessError):
        while True:
            os.wait()
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def wall(work: Callable[[], object]) -> float:
    began = time.monotonic()
    work()
    return time.monotonic() - began


def cpu_so_far(pids: Iterable[int]) -> float:
    """The CPU-seconds that these running processes have used, with those of the children that they have reaped."""
    ticks = 0
    for pid in pids:
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
        ticks += sum(map(int, fields[11:15]))  # utime, stime, cutime and cstime
    return ticks / os.sysconf("SC_CLK_TCK")


def share_of_a_core(pid: int, seconds: float) -> float:
    before = cpu_so_far([pid])
    time.sleep(seconds)
    return (cpu_so_far([pid]) - before) / seconds


def status(pid: int, key: str) -> str:
    return re.findall(rf"^{key}:\s+(\S+)", Path(f"/proc/{pid}/status").read_text(), re.MULTILINE)[0]


def memory(pid: int) -> float:
    """Resident MiB, shared pages included."""
    return int(status(pid, "VmRSS")) / 1024


def children(pid: int) -> list[int]:
    found: list[int] = []
    for listing in Path(f"/proc/{pid}/task").glob("*/children"):
        with suppress(OSError):  # The thread has ended.
            found += map(int, listing.read_text().split())
    return found


def descendants(pid: int) -> Iterator[int]:
    for child in children(pid):
        yield child
        yield from descendants(child)


def wait_for_children(pid: int) -> None:
    """Until they have ended. An idle fork server is reaped only when the next one is needed."""
    while True:
        with suppress(FileNotFoundError, ProcessLookupError):
            if all(status(child, "State") == "Z" for child in descendants(pid)):
                return
        time.sleep(1)
