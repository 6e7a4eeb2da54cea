"""What processes cost, as Linux counts it."""

import os
import re
import resource
import time
from collections.abc import Callable, Iterator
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
    with suppress(ChildProcessError):
        while True:
            os.wait()
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def wall(work: Callable[[], object]) -> float:
    began = time.monotonic()
    work()
    return time.monotonic() - began


def share_of_a_core(pid: int, seconds: float) -> float:
    """With the children that it reaps meanwhile."""

    def used() -> float:
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
        return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")

    before = used()
    time.sleep(seconds)
    return (used() - before) / seconds


def status(pid: int, key: str) -> str:
    return re.findall(rf"^{key}:\s+(\S+)", Path(f"/proc/{pid}/status").read_text(), re.MULTILINE)[0]


def memory(pid: int) -> float:
    """Resident MiB, shared pages included."""
    return int(status(pid, "VmRSS")) / 1024


def descendants(pid: int) -> Iterator[int]:
    for listed in Path(f"/proc/{pid}/task").glob("*/children"):
        for child in map(int, listed.read_text().split()):
            yield child
            yield from descendants(child)
