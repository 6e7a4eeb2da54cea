"""Today's code beside the last release: CPU per task, and the cost of waiting for many running agents. Linux only."""

import argparse
import compileall
import fcntl
import sys
import tempfile
import time
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from statistics import median

from processes import cpu, cpu_so_far, descendants, memory
from workload import ROOT, ScratchRepository

from tests.support import release
from tests.support.processes import thread_count

OLD, NEW = release.COMMIT[:7], "today"
VERSIONS = {OLD: release.FOLDER, NEW: ROOT}
FILES = 200
THREAD_LIMIT = 25
_SETTLE_SECONDS = 3
"""After the last agent has started, so that the work of starting it is not counted as idle CPU."""
_WAIT_FOR_LOCK = 'flock --shared "${0%/*}/lock" true'
"""Blocks with no CPU until the benchmark lets go of the lock, as it also does if it is killed."""


def cpu_per_task(folder: Path, code: Path, tasks: int, merges: bool) -> float:
    repository = ScratchRepository(folder, code=code, files=FILES, merges=merges)
    repository.commands([["add", "Add a file"]] * tasks)
    seconds = cpu(repository.work)
    (status,) = repository.commands([["status"]])
    ends = [task["waiting_for"] or task["status"] for task in status["tasks"]]
    assert ends == ["done" if merges else "approval"] * tasks, ends
    return seconds / tasks


def compare_cpu(folders: Iterator[Path], tasks: int, repeats: int, merges: bool) -> bool:
    """The versions take turns, and take turns to go first, so that a busy spell falls on both alike."""
    samples: dict[str, list[float]] = {name: [] for name in VERSIONS}
    for turn in range(repeats):
        for name in (NEW, OLD) if turn % 2 else (OLD, NEW):
            samples[name].append(cpu_per_task(next(folders), VERSIONS[name], tasks, merges))
    print(f"CPU-seconds a task, {'with a gate and a merge' if merges else 'until it waits for approval'}:")
    for name, values in samples.items():
        print(f"  {name:8}{median(values):.3f} (from {min(values):.3f} to {max(values):.3f})")
    ratio = median(samples[NEW]) / median(samples[OLD])
    return judge(f"{ratio:.2f} times the release's (target: at most 1)", ratio <= 1)


def watch_waiting(folder: Path, code: Path, agents: int, seconds: float) -> tuple[int, str]:
    """The most threads that the daemon had while all its agents ran, and a line of figures."""
    config = f"limits.parallel = {agents}"
    repository = ScratchRepository(folder, code=code, merges=False, first=_WAIT_FOR_LOCK, config=config)
    repository.commands([["add", "Add a file"]] * agents)
    with (repository.stage / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        with repository.serving() as daemon:
            while len(repository.agent_runs()) < agents:
                repository.check_progress()
                time.sleep(0.2)
            threads = most_threads(daemon.pid, _SETTLE_SECONDS)
            others = list(descendants(daemon.pid))
            assert len(others) >= agents, "the runners are no longer descendants of the daemon"
            own_before, others_before = cpu_so_far([daemon.pid]), cpu_so_far(others)
            threads = max(threads, most_threads(daemon.pid, seconds))
            own = (cpu_so_far([daemon.pid]) - own_before) / seconds
            rest = (cpu_so_far(others) - others_before) / seconds
            resident = memory(daemon.pid)
            assert len(repository.agent_runs()) == agents, "an agent ended while it was being watched"
    repository.work()  # Collects the agents, which the closed lock has let go, so that no process is left.
    return threads, (
        f"{threads} threads, {resident:.0f} MiB and {own:.2%} of a core; its runners and sandboxes use {rest:.2%}"
    )


def most_threads(pid: int, seconds: float) -> int:
    deadline, most = time.monotonic() + seconds, thread_count(pid)
    while time.monotonic() < deadline:
        time.sleep(0.05)
        most = max(most, thread_count(pid))
    return most


def compare_waiting(folders: Iterator[Path], agents: int, seconds: float) -> bool:
    print(f"The daemon, with {agents} agents running:")
    threads = {}
    for name, code in VERSIONS.items():
        threads[name], figures = watch_waiting(next(folders), code, agents, seconds)
        print(f"  {name:8}{figures}", flush=True)
    return judge(f"{threads[NEW]} threads (target: under {THREAD_LIMIT})", threads[NEW] < THREAD_LIMIT)


def judge(figure: str, is_met: bool) -> bool:
    print(f"  {figure} {'met' if is_met else 'MISSED'}", flush=True)
    return is_met


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, default=20, help="in each run that measures CPU per task")
    parser.add_argument("--repeats", type=int, default=5, help="how many such runs each version gets")
    parser.add_argument("--agents", type=int, default=60)
    parser.add_argument("--seconds", type=float, default=60, help="how long the waiting daemon is watched")
    options = parser.parse_args()
    if min(vars(options).values()) <= 0:
        parser.error("every number must be above 0")
    try:
        release.install()
    except release.ReleaseMissing as error:
        sys.exit(str(error))
    compileall.compile_dir(ROOT / "orchestrator", quiet=1)  # As an install does, and as was done for the release.
    with tempfile.TemporaryDirectory() as scratch:
        folders = (Path(scratch, str(number)) for number in count())
        met = [compare_cpu(folders, options.tasks, options.repeats, merges) for merges in (False, True)]
        met.append(compare_waiting(folders, options.agents, options.seconds))
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
